//! Base64, base32 and JSON. Where sprig returns a decoder's error text as the value, these fail.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use data_encoding::BASE32;
use serde_json::Value as Json;

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::value::{Origin, Value};

pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[F] = &[
    F::new("b64enc", 1, base64_encode),
    F::new("b64dec", 1, base64_decode),
    F::new("b32enc", 1, |c| Ok(BASE32.encode(c.bytes(0)?).into())),
    F::new("b32dec", 1, |c| {
        decoded(BASE32.decode(&unwrapped(c)?).ok(), "base32")
    }),
    F::new("toJson", 1, |c| to_json(c, |json| format!("{json}"))).also(&[
        "toJSON",
        "mustToJson",
        "mustToJSON",
    ]),
    F::new("toPrettyJson", 1, |c| {
        to_json(c, |json| format!("{json:#}"))
    })
    .also(&["mustToPrettyJson"]),
    F::new("toRawJson", 1, |c| {
        Ok(c.arguments[0].to_json(c.budget)?.to_string().into())
    })
    .also(&["toRawJSON", "mustToRawJson", "mustToRawJSON"]),
    F::new("fromJson", 1, |c| {
        from_json(c, serde_json::from_slice(c.bytes(0)?).unwrap_or_default())
    })
    .also(&["fromJSON"]),
    F::new("mustFromJson", 1, |c| {
        from_json(c, serde_json::from_slice(c.bytes(0)?).map_err(Fault::data)?)
    })
    .also(&["mustFromJSON"]),
];

pub(super) fn base64_encode(call: &Call) -> Outcome {
    Ok(BASE64.encode(call.bytes(0)?).into())
}

pub(super) fn base64_decode(call: &Call) -> Outcome {
    decoded(BASE64.decode(unwrapped(call)?).ok(), "base64")
}

fn unwrapped(call: &Call) -> Result<Vec<u8>, Fault> {
    // The hub passes one word on as if authored, and decoded it may hold anything.
    call.raise_origin(Origin::LookedUp);
    Ok(call
        .bytes(0)?
        .iter()
        .copied()
        .filter(|byte| !b"\r\n".contains(byte))
        .collect())
}

fn decoded(bytes: Option<Vec<u8>>, encoding: &str) -> Outcome {
    bytes
        .map(|bytes| Value::from_bytes(&bytes))
        .ok_or_else(|| Fault::Usage(format!("the value is not valid {encoding}")))
}

/// Go escapes what is special in HTML and JavaScript.
fn to_json(call: &Call, write: fn(&Json) -> String) -> Outcome {
    let mut text = write(&call.arguments[0].to_json(call.budget)?);
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        crate::limits::check_text(text.len())?;
        text = text.replace(special, &format!("\\u{:04x}", u32::from(special)));
    }
    Ok(text.into())
}

fn from_json(call: &Call, json: Json) -> Outcome {
    Ok(Value::from_json_with_floats(&json, call.budget)?)
}
