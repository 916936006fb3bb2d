//! The API server's own record of requests: how a test proves what was and was not sent.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use crate::Call;

/// Records everybody but the control plane itself and the harness's own helpers.
pub(super) const POLICY: &str = r#"
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, users: [harness, "system:apiserver"]}
  - {level: Metadata, verbs: [watch], omitStages: [ResponseComplete]}
  - {level: Metadata}
"#;

/// One user's requests that began after this value was made or last [`Audit::reset`].
///
/// A request is logged when its answer ends (a watch: when it begins), so settle before counting.
pub struct Audit {
    path: PathBuf,
    user: String,
    start: u64,
    /// An object can be read before the request that wrote it is logged, so `start` is not enough.
    since: Timestamp,
}

impl Audit {
    pub(super) fn from_now(path: PathBuf, user: &str) -> Self {
        let mut audit = Self {
            path,
            user: user.into(),
            start: 0,
            since: Timestamp::MIN,
        };
        audit.reset();
        audit
    }

    pub fn reset(&mut self) {
        self.start = self.path.metadata().map_or(0, |file| file.len());
        self.since = Timestamp::now();
    }

    /// Includes everything since the control plane first started.
    pub fn since_start(self) -> Self {
        Self {
            start: 0,
            since: Timestamp::MIN,
            ..self
        }
    }

    pub fn calls(&self) -> Vec<Call> {
        let mut log = Vec::new();
        let mut file = File::open(&self.path).expect("the audit log");
        file.seek(SeekFrom::Start(self.start))
            .expect("the audit log");
        file.read_to_end(&mut log).expect("the audit log");
        // The server may be in the middle of the last line, or have been killed in another.
        log.split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Event>(line).ok())
            .filter(|event| event.user.username == self.user && event.received >= self.since)
            .map(Call::from)
            .collect()
    }

    pub fn matching(&self, accept: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.calls().into_iter().filter(accept).collect()
    }

    /// Attempted writes, sorted, each like `create configmaps shop/settings`.
    pub fn writes(&self) -> Vec<String> {
        let mut writes: Vec<_> = self
            .matching(Call::is_write)
            .iter()
            .map(Call::to_string)
            .collect();
        writes.sort();
        writes
    }

    /// Those of [`Audit::writes`] that delete.
    pub fn deletes(&self) -> Vec<String> {
        self.writes()
            .into_iter()
            .filter(|write| write.starts_with("delete"))
            .collect()
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        assert_eq!(self.matching(Call::is_write), [], "{} wrote", self.user);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    user: User,
    #[serde(rename = "requestReceivedTimestamp")]
    received: Timestamp,
    #[serde(default)]
    object_ref: ObjectRef,
    #[serde(default)]
    response_status: Status,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
struct Status {
    code: u16,
}

impl From<Event> for Call {
    fn from(event: Event) -> Self {
        let object = event.object_ref;
        Self {
            user: event.user.username,
            verb: event.verb,
            group: object.api_group,
            // The server files a Namespace under itself.
            namespace: if object.resource == "namespaces" {
                String::new()
            } else {
                object.namespace
            },
            resource: object.resource,
            subresource: object.subresource,
            name: object.name,
            uri: event.uri,
            code: event.response_status.code,
        }
    }
}
