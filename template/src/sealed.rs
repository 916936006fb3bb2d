//! How the hub hands text to the cluster stage without it becoming template source.
//!
//! A seal looks like `{{$hub:t:BASE64}}`, with `s` for text from a Secret. It holds no quote or
//! space, so it may stand in plain text, in a string literal or among an action's arguments.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::value::Origin;

pub(crate) const PREFIX: &str = "{{$hub:";

pub(crate) struct Unsealed {
    pub text: String,
    pub origin: Origin,
    /// Of the seal.
    pub length: usize,
}

pub(crate) fn seal(text: &str, origin: Origin) -> String {
    let tag = if origin == Origin::Secret { 's' } else { 't' };
    format!("{PREFIX}{tag}:{}}}}}", BASE64_URL_SAFE_NO_PAD.encode(text))
}

/// Reads the seal that `source` starts with.
pub(crate) fn unseal(source: &str) -> Option<Unsealed> {
    let tagged = source.strip_prefix(PREFIX)?;
    let (origin, body) = match tagged.split_at_checked(2)? {
        ("s:", body) => (Origin::Secret, body),
        ("t:", body) => (Origin::LookedUp, body),
        _ => return None,
    };
    let (encoded, rest) = body.split_at(body.find(['{', '}'])?);
    let length = source.len() - rest.strip_prefix("}}")?.len();
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
    Some(Unsealed {
        text,
        origin,
        length,
    })
}

/// Whether text is one word, in YAML and in template source alike.
pub(crate) fn is_word(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
}
