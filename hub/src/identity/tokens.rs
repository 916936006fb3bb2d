//! The tokens of the API.

use std::collections::HashMap;

use jiff::Timestamp;
use muster_proto::{time::to_proto, v1};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{digest, new_secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    ReadOnly,
    Admin,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TokenRecord {
    pub name: String,
    pub role: Role,
    pub digest: String,
    pub created: Timestamp,
    /// Kept only for the token in `admin.token`, which every replica must be able to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl TokenRecord {
    /// A new token, and its secret.
    pub fn generate(name: &str, role: Role) -> (Self, String) {
        let secret = new_secret();
        let created = Timestamp::now();
        (
            Self {
                name: name.to_owned(),
                role,
                digest: digest(&secret),
                created,
                secret: None,
            },
            secret,
        )
    }

    pub fn describe(&self) -> v1::Token {
        let role = match self.role {
            Role::ReadOnly => v1::Role::ReadOnly,
            Role::Admin => v1::Role::Admin,
        };
        v1::Token {
            name: self.name.clone(),
            role: role.into(),
            created: Some(to_proto(self.created)),
        }
    }
}

/// What a valid token gives.
#[derive(Clone)]
pub struct Grant {
    pub name: String,
    pub role: Role,
    pub revoked: CancellationToken,
}

/// The valid tokens, by digest, so that the time of a look-up says nothing of a secret.
#[derive(Default)]
pub struct Tokens(HashMap<String, Grant>);

impl Tokens {
    pub fn find(&self, secret: &str) -> Option<Grant> {
        self.0.get(&digest(secret)).cloned()
    }

    /// Makes these the valid tokens, and ends the calls of any others.
    pub fn replace(&mut self, records: &[TokenRecord]) {
        let mut old = std::mem::take(&mut self.0);
        for record in records {
            let revoked = old
                .remove(&record.digest)
                .map(|grant| grant.revoked)
                .unwrap_or_default();
            let grant = Grant {
                name: record.name.clone(),
                role: record.role,
                revoked,
            };
            self.0.insert(record.digest.clone(), grant);
        }
        old.values().for_each(|grant| grant.revoked.cancel());
    }
}
