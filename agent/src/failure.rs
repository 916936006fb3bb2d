//! Errors as they appear in logs.

/// Keeps a failure that repeats on every retry out of the log.
#[derive(Default)]
pub struct LastFailure(Option<String>);

impl LastFailure {
    /// The error as one line, unless it is the same as last time.
    pub fn news(&mut self, error: &anyhow::Error) -> Option<&str> {
        let text = describe(error);
        (self.0.as_ref() != Some(&text)).then(|| self.0.insert(text).as_str())
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }
}

pub fn describe(error: &anyhow::Error) -> String {
    muster_proto::describe(error.as_ref())
}
