//! Who may talk to the hub: its CA, clusters' keys and API tokens.

mod authority;
mod logins;
mod tokens;

pub use authority::{Authority, AuthorityRecord, ClientKey, identify};
pub use logins::FailedLogins;
use sha2::{Digest, Sha256};
pub use tokens::{Grant, Role, TokenRecord, Tokens};

/// 256 random bits, in hexadecimal.
pub fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// What is stored in place of a secret. Secrets are random, so a fast hash is enough.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
