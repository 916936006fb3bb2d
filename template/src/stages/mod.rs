//! The four places where a policy holds templates.

mod hub;
mod object;
mod text;

use std::sync::OnceLock;

pub use hub::{HubContext, HubTemplate, SENSITIVE_ANNOTATION};
pub use object::{ObjectContext, ObjectTemplate, Variable};
pub use text::{MessageTemplate, RawTemplate};

use crate::env::Env;
use crate::error::{Error, Fault, Kind};

/// OCM's hub encrypts with a key that only its own agent has.
const OCM_CIPHERTEXT: &str = "$ocm_encrypted:";

fn ciphertext_error() -> Error {
    let message = format!(
        "a {OCM_CIPHERTEXT} value cannot be decrypted; apply the policy with its hub templates instead"
    );
    Error::new(Fault::Usage(message), None)
}

/// Remembers that a template runs past a limit whatever its input, so that it costs that much
/// once and not once per namespace or cluster.
#[derive(Debug, Default)]
struct Runaway(OnceLock<Error>);

impl Runaway {
    fn guard<T>(
        &self,
        env: &Env,
        uses_context: bool,
        render: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(error) = self.0.get() {
            return Err(error.clone());
        }
        render().inspect_err(|error| {
            if error.kind() == Kind::Limit && !uses_context && env.is_self_contained() {
                self.0.get_or_init(|| error.clone());
            }
        })
    }
}
