//! Errors as people read them.

use std::error::Error;

use tonic::Status;

/// An error and its causes, leaving out those that a library already put in its message.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut message = String::new();
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        let status = cause.downcast_ref::<Status>();
        let cause = status.map_or_else(|| cause.to_string(), |status| status.message().to_owned());
        if message.is_empty() {
            message = cause;
        } else if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
