//! The API's messages as JSON, so that the `.proto` files document every shape that we print.
//!
//! It is protobuf's own mapping, but kinder to `jq`: every field is present, 64-bit numbers are
//! numbers, and `STATE_NON_COMPLIANT` is "NonCompliant". What is unset or unspecified is null.

use std::{collections::BTreeMap, sync::LazyLock};

use muster_proto::{time, v1};
use prost_reflect::{DescriptorPool, DynamicMessage, EnumDescriptor, Kind, ReflectMessage, Value};
use serde::{Serialize, Serializer, ser::Error};

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(muster_proto::DESCRIPTORS).expect("the build made these descriptors")
});

pub trait Message: prost::Message + Sized {
    const NAME: &str;
}

macro_rules! messages {
    ($($name:ident),*) => {
        $(impl Message for v1::$name {
            const NAME: &str = concat!("muster.v1.", stringify!($name));
        })*
    };
}

messages!(
    ApplyResponse,
    ApproveResponse,
    Cluster,
    ClusterResult,
    Counts,
    DeleteResponse,
    Event,
    ExplainResponse,
    GetResponse,
    ListClustersResponse,
    ListFindingsResponse,
    ListRollsResponse,
    ListSelectionsResponse,
    ListTokensResponse,
    MatrixResponse,
    ObjectChangeGroup,
    PlanSummary,
    PolicyChangeGroup,
    StatusResponse,
    WaitResponse
);

pub struct Json<'a, M>(pub &'a M);

pub fn each<M>(messages: &[M]) -> Vec<Json<'_, M>> {
    messages.iter().map(Json).collect()
}

impl<M: Message> Serialize for Json<'_, M> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let descriptor = POOL
            .get_message_by_name(M::NAME)
            .ok_or_else(|| S::Error::custom(M::NAME))?;
        let mut message = DynamicMessage::new(descriptor);
        message.transcode_from(self.0).map_err(S::Error::custom)?;
        write_message(&message, out)
    }
}

fn write_message<S: Serializer>(message: &DynamicMessage, out: S) -> Result<S::Ok, S::Error> {
    let descriptor = message.descriptor();
    if descriptor.full_name() == "google.protobuf.Timestamp" {
        let at: prost_types::Timestamp = message.transcode_to().map_err(S::Error::custom)?;
        return time::from_proto(at).serialize(out);
    }
    let mut fields: Vec<_> = descriptor.fields().collect();
    fields.retain(|field| field.containing_oneof().is_none() || message.has_field(field));
    out.collect_map(fields.iter().map(|field| {
        let present = !field.supports_presence() || message.has_field(field);
        (
            field.json_name(),
            present.then(|| Field(field.kind(), message.get_field(field))),
        )
    }))
}

struct Field<V>(Kind, V);

impl<V: std::borrow::Borrow<Value>> Serialize for Field<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(kind, value) = self;
        let part = |value| Field::<&Value>(kind.clone(), value);
        match value.borrow() {
            Value::Bool(value) => value.serialize(out),
            Value::I32(value) => value.serialize(out),
            Value::I64(value) => value.serialize(out),
            Value::U32(value) => value.serialize(out),
            Value::U64(value) => value.serialize(out),
            Value::F32(value) => value.serialize(out),
            Value::F64(value) => value.serialize(out),
            Value::String(value) => value.serialize(out),
            Value::Bytes(bytes) => out.collect_seq(bytes),
            Value::EnumNumber(number) => kind
                .as_enum()
                .and_then(|of| variant(of, *number))
                .serialize(out),
            Value::Message(message) => write_message(message, out),
            Value::List(items) => out.collect_seq(items.iter().map(part)),
            Value::Map(entries) => {
                let sorted = entries
                    .iter()
                    .map(|(key, value)| (key.as_str(), part(value)));
                sorted.collect::<BTreeMap<_, _>>().serialize(out)
            }
        }
    }
}

fn variant(of: &EnumDescriptor, number: i32) -> Option<String> {
    let value = of.get_value(number).filter(|_| number != 0)?;
    let words = value.name().split('_');
    let name: String = words
        .map(|word| word[..1].to_owned() + &word[1..].to_lowercase())
        .collect();
    name.strip_prefix(of.name()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_event_has_plain_names_and_only_its_own_change() {
        let result = v1::ResultEvent {
            state: v1::State::NonCompliant.into(),
            ..Default::default()
        };
        let event = v1::Event {
            time: Some(prost_types::Timestamp {
                seconds: 60,
                nanos: 0,
            }),
            cluster: "one".into(),
            change: Some(v1::event::Change::Result(result)),
        };
        assert_eq!(
            serde_json::to_value(Json(&event)).unwrap(),
            json!({"time": "1970-01-01T00:01:00Z", "cluster": "one", "result": {
                "policy": "", "state": "NonCompliant", "previous": null, "message": "", "counts": null, "held": 0,
            }})
        );
    }
}
