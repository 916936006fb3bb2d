//! The one string that an agent needs to trust the hub and be trusted by it.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

const PREFIX: &str = "muster1.";

/// Written as `muster1.CA.SECRET`, with the CA in URL-safe base64.
#[derive(Clone, PartialEq, Eq)]
pub struct JoinToken {
    pub ca_pem: String,
    pub secret: String,
}

/// The text is left out because it may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("this is not a whole join token; `muster cluster add NAME` prints one")]
pub struct InvalidJoinToken;

impl fmt::Display for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ca = URL_SAFE_NO_PAD.encode(&self.ca_pem);
        write!(f, "{PREFIX}{ca}.{}", self.secret)
    }
}

impl fmt::Debug for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinToken").finish_non_exhaustive()
    }
}

impl FromStr for JoinToken {
    type Err = InvalidJoinToken;

    fn from_str(text: &str) -> Result<Self, InvalidJoinToken> {
        // Editors add byte order marks, and terminals wrap long lines.
        let text: String = text
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .collect();
        let (ca, secret) = text
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once('.'))
            .filter(|(ca, secret)| !ca.is_empty() && !secret.is_empty())
            .ok_or(InvalidJoinToken)?;
        let ca = URL_SAFE_NO_PAD.decode(ca).map_err(|_| InvalidJoinToken)?;
        Ok(Self {
            ca_pem: String::from_utf8(ca).map_err(|_| InvalidJoinToken)?,
            secret: secret.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> JoinToken {
        JoinToken {
            ca_pem: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n".into(),
            secret: "id.s3cret".into(),
        }
    }

    #[test]
    fn a_token_survives_being_wrapped_and_saved() {
        let text = token().to_string();
        let saved = format!("\u{feff}{}\r\n{}\r\n", &text[..40], &text[40..]);
        assert_eq!(saved.parse::<JoinToken>().unwrap(), token());
    }

    #[test]
    fn a_cut_token_is_refused() {
        assert!(token().to_string()[..40].parse::<JoinToken>().is_err());
    }

    #[test]
    fn debug_output_hides_the_secret() {
        assert!(!format!("{:?}", token()).contains("s3cret"));
    }
}
