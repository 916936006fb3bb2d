//! The ownership mark: a label to find our objects, and an annotation to prove them.
//!
//! Controllers copy both onto other objects, and anybody can type them, so the annotation is
//! signed for one installation, cluster, policy and object.

use hmac::{Hmac, KeyInit, Mac};
use muster_policy::eval::{OWNER_ANNOTATION, OWNER_LABEL};
use serde_json::Value;
use sha2::Sha256;

use crate::engine::cluster::object::{Metadata, Name, Object, ObjectId};

const SIGNATURE_BYTES: usize = 16;
/// Leads the annotation, which outlives any release.
const FORMAT: &str = "v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub policy: Name,
    /// As opposed to adopted.
    pub created: bool,
}

/// The label and annotation as they stand on an object, genuine or not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp {
    label: Option<Value>,
    annotation: Option<Value>,
}

impl Stamp {
    pub fn on(&self, mut object: Value) -> Value {
        let parts = [
            ("labels", OWNER_LABEL, &self.label),
            ("annotations", OWNER_ANNOTATION, &self.annotation),
        ];
        for (map, key, value) in parts {
            let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
            if let Some((metadata, value)) = metadata.zip(value.clone()) {
                let map = metadata.entry(map).or_insert(Value::Null);
                // Anything else is for the server to refuse.
                if map.is_null() || map.is_object() {
                    map[key] = value;
                }
            }
        }
        object
    }
}

/// A live object with its stamp taken off, so that no comparison or template sees it.
pub struct Live {
    pub value: Value,
    pub stamp: Stamp,
}

impl Live {
    pub fn of(object: &Object) -> Self {
        Self::new(object.parse())
    }

    pub fn new(mut value: Value) -> Self {
        let mut take = |map: &str, key: &str| {
            let metadata = value.get_mut("metadata")?.as_object_mut()?;
            let entries = metadata.get_mut(map)?.as_object_mut()?;
            let taken = entries.remove(key)?;
            if entries.is_empty() {
                metadata.remove(map);
            }
            Some(taken)
        };
        let stamp = Stamp {
            label: take("labels", OWNER_LABEL),
            annotation: take("annotations", OWNER_ANNOTATION),
        };
        Self { value, stamp }
    }

    pub fn metadata(&self) -> Metadata {
        Metadata::of(&self.value)
    }
}

/// Holds the key that the hub gave for this installation and cluster.
#[derive(Default)]
pub struct Signer {
    key: Vec<u8>,
}

impl Signer {
    pub fn new(key: &[u8]) -> Self {
        Self { key: key.to_vec() }
    }

    pub fn has_key(&self, key: &[u8]) -> bool {
        self.key == key
    }

    pub fn sign(&self, id: &ObjectId, mark: &Mark) -> Stamp {
        let signature = self.mac(id, mark).finalize().into_bytes();
        let signature = hex::encode(&signature[..SIGNATURE_BYTES]);
        let (policy, origin) = (&mark.policy, origin(mark));
        Stamp {
            label: Some("true".into()),
            annotation: Some(format!("{FORMAT} {policy} {origin} {signature}").into()),
        }
    }

    pub fn verify(&self, id: &ObjectId, stamp: &Stamp) -> Option<Mark> {
        let words: Vec<&str> = stamp.annotation.as_ref()?.as_str()?.split(' ').collect();
        let [FORMAT, policy, origin, signature] = words[..] else {
            return None;
        };
        let mark = Mark {
            policy: policy.into(),
            created: origin == "created",
        };
        let mut bytes = [0; SIGNATURE_BYTES];
        hex::decode_to_slice(signature, &mut bytes).ok()?;
        self.mac(id, &mark).verify_truncated_left(&bytes).ok()?;
        Some(mark)
    }

    fn mac(&self, id: &ObjectId, mark: &Mark) -> Hmac<Sha256> {
        let mut mac = Hmac::new_from_slice(&self.key).expect("HMAC takes a key of any length");
        let ObjectId { resource, spot } = id;
        let (group, kind) = (&*resource.group, &*resource.kind);
        for part in [
            &mark.policy,
            origin(mark),
            group,
            kind,
            &spot.namespace,
            &spot.name,
        ] {
            mac.update(part.as_bytes());
            mac.update(b"\0");
        }
        mac
    }
}

fn origin(mark: &Mark) -> &'static str {
    if mark.created { "created" } else { "adopted" }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::testing::object;

    fn mark() -> Mark {
        Mark {
            policy: "default/base".into(),
            created: true,
        }
    }

    #[test]
    fn a_copied_or_edited_mark_is_not_ours() {
        let (signer, id) = (Signer::new(b"key"), object("Service", "shop", "web"));
        let stamp = signer.sign(&id, &mark());
        assert_eq!(signer.verify(&id, &stamp), Some(mark()));
        for copy in [
            object("Endpoints", "shop", "web"),
            object("Service", "bank", "web"),
            object("Service", "shop", "web2"),
        ] {
            assert_eq!(signer.verify(&copy, &stamp), None);
        }
        assert_eq!(Signer::new(b"other").verify(&id, &stamp), None);
        let text = stamp.annotation.unwrap().as_str().unwrap().to_owned();
        for edited in [text.replace("base", "other"), text[..text.len() - 2].into()] {
            let stamp = Stamp {
                label: None,
                annotation: Some(edited.into()),
            };
            assert_eq!(signer.verify(&id, &stamp), None);
        }
    }

    /// Objects in clusters carry this for good. The signature is from Python's `hmac`.
    #[test]
    fn the_stored_format_does_not_change() {
        let stamp = Signer::new(b"key").sign(&object("Service", "shop", "web"), &mark());
        assert_eq!(
            stamp.annotation.unwrap(),
            "v1 default/base created 14a2578dee6f278069b5d28572fe100f"
        );
    }

    #[test]
    fn taking_a_stamp_off_leaves_no_trace() {
        let plain = json!({"metadata": {"name": "web", "labels": {"app": "web"}}});
        let stamp = Signer::new(b"key").sign(&object("Service", "shop", "web"), &mark());
        let live = Live::new(stamp.on(plain.clone()));
        assert_eq!((live.value, live.stamp), (plain, stamp));
    }
}
