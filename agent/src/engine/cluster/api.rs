//! Requests to the target's API server, each with a deadline.

use std::{fmt, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{Method, Request, StatusCode, header};
use kube::{
    client::Body,
    core::{Status, WatchEvent},
};
use muster_policy::eval::{ApiError, Cause, Resource};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use super::{
    cache::Filter,
    object::{Metadata, ObjectId, Spot},
    urls::{path, query},
    window::Window,
};
use crate::engine::EngineMetrics;

/// The name under which our writes appear in `managedFields`.
pub const MANAGER: &str = "muster";
/// The server ends each watch after this, so that silence beyond it means a dead connection.
pub const WATCH_LIFE: Duration = Duration::from_secs(20);
/// Long enough for an admission webhook at its longest.
const REQUEST_DEADLINE: Duration = Duration::from_secs(35);
/// Short, since the pool may hand out several dead connections in a row.
const WATCH_OPENING: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const ATTEMPTS_WHEN_THROTTLED: usize = 4;
/// A kind may be all large Secrets, so each page is sized by the last to hold about this much.
const PAGE_BYTES: usize = 512 << 10;
const FIRST_PAGE: usize = 20;
const LONGEST_PAGE: usize = 500;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Debug)]
pub enum Failure {
    Refused(Box<ApiError>),
    /// No usable reply. A write may have happened all the same.
    NoReply(String),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(error) => Some(error.code),
            Self::NoReply(_) => None,
        }
    }

    /// Whether it says nothing about the request itself, so that the same one may soon work.
    pub fn is_passing(&self) -> bool {
        matches!(self.code(), None | Some(401 | 409 | 429 | 500..))
    }

    pub fn timed_out() -> Self {
        Self::NoReply("the API server did not answer in time".into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => write!(f, "{} ({})", error.message, error.code),
            Self::NoReply(why) => f.write_str(why),
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let causes = status.details.into_iter().flat_map(|detail| detail.causes);
        Self::Refused(Box::new(ApiError {
            code: status.code,
            reason: status.reason,
            message: status.message,
            causes: causes
                .map(|cause| Cause {
                    reason: cause.reason,
                    field: cause.field,
                    message: cause.message,
                })
                .collect(),
        }))
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            other => {
                let error = anyhow::Error::new(other);
                Self::NoReply(format!(
                    "cannot reach the API server: {}",
                    error.root_cause()
                ))
            }
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        // The error's own text could quote a Secret.
        let (line, column) = (error.line(), error.column());
        Self::NoReply(format!("unreadable reply at {line}:{column}"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Real,
    DryRun,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    MetadataOnly,
}

/// The items stay text until used, so that a page is never in memory as a tree.
#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

pub struct Api {
    client: watch::Receiver<kube::Client>,
    pub metrics: EngineMetrics,
    /// A 429 pauses every request to this target.
    paused_until: Mutex<Instant>,
    window: Mutex<Window>,
}

impl Api {
    pub fn new(client: watch::Receiver<kube::Client>, metrics: EngineMetrics) -> Self {
        Self {
            client,
            metrics,
            paused_until: Mutex::new(Instant::now()),
            window: Mutex::default(),
        }
    }

    /// The newest client: credentials rotate.
    pub fn client(&self) -> kube::Client {
        self.client.borrow().clone()
    }

    pub fn bulk_at_once(&self) -> usize {
        self.window.lock().size()
    }

    pub async fn get(&self, id: &ObjectId) -> Result<Option<Value>, Failure> {
        let request = request(Method::GET, path(&id.resource, &id.spot), Vec::new())?;
        match self.send("get", request).await {
            Ok(reply) => Ok(Some(serde_json::from_slice(&reply)?)),
            Err(failure) if failure.code() == Some(404) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    pub async fn create(&self, id: &ObjectId, body: &Value, mode: Mode) -> Result<Value, Failure> {
        let collection = Spot::new(id.spot.namespace.clone(), "");
        self.write(Method::POST, path(&id.resource, &collection), body, mode)
            .await
    }

    pub async fn update(&self, id: &ObjectId, body: &Value, mode: Mode) -> Result<Value, Failure> {
        self.write(Method::PUT, path(&id.resource, &id.spot), body, mode)
            .await
    }

    /// Deletes exactly the version that was judged. Gives the object if it lingers.
    pub async fn delete(&self, id: &ObjectId, judged: &Metadata) -> Result<Option<Value>, Failure> {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {
                "uid": given(&judged.uid),
                "resourceVersion": given(&judged.resource_version),
            },
        });
        let body = serde_json::to_vec(&options)?;
        let request = request(Method::DELETE, path(&id.resource, &id.spot), body)?;
        match self.send("delete", request).await {
            Ok(reply) => {
                let reply = serde_json::from_slice(&reply)?;
                Ok(Metadata::of(&reply).is_terminating().then_some(reply))
            }
            Err(failure) if failure.code() == Some(404) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// A consistent list, so it proves absence. Gives the version to watch from.
    pub async fn list(
        &self,
        resource: &Resource,
        filter: &Filter,
        detail: Detail,
        mut each: impl FnMut(Value),
    ) -> Result<String, Failure> {
        let mut items = if filter.is_narrow() {
            LONGEST_PAGE
        } else {
            FIRST_PAGE
        };
        let mut token = String::new();
        loop {
            let limit = items.to_string();
            let extra = [("limit", &*limit), ("continue", &token)];
            let mut request = request(Method::GET, query(resource, filter, &extra), Vec::new())?;
            if detail == Detail::MetadataOnly {
                let accept = header::HeaderValue::from_static(METADATA_ONLY);
                request.headers_mut().insert(header::ACCEPT, accept);
            }
            let reply = self.send("list", request).await?;
            let page: Page = serde_json::from_slice(&reply)?;
            for item in page.items.into_iter().flatten() {
                each(serde_json::from_str(item.get())?);
            }
            items = (items * PAGE_BYTES / reply.len()).clamp(FIRST_PAGE, LONGEST_PAGE);
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    pub async fn watch(
        &self,
        resource: &Resource,
        filter: &Filter,
        version: &str,
    ) -> Result<impl Stream<Item = Result<WatchEvent<Value>, Failure>> + use<>, Failure> {
        let life = WATCH_LIFE.as_secs().to_string();
        let extra = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &life),
        ];
        let request = request(Method::GET, query(resource, filter, &extra), Vec::new())?;
        let client = self.client();
        let opened = timeout(WATCH_OPENING, client.request_events(request)).await;
        let opened = opened.map_or_else(|_| Err(Failure::timed_out()), |opened| Ok(opened?));
        self.count("watch", opened.is_ok());
        Ok(opened?.map(|event| event.map_err(Failure::from)))
    }

    async fn write(
        &self,
        method: Method,
        path: String,
        body: &Value,
        mode: Mode,
    ) -> Result<Value, Failure> {
        let (verb, dry_run) = match mode {
            Mode::DryRun => ("dry_run", "&dryRun=All"),
            Mode::Real if method == Method::POST => ("create", ""),
            Mode::Real => ("update", ""),
        };
        let uri = format!("{path}?fieldValidation=Strict&fieldManager={MANAGER}{dry_run}");
        let started = Instant::now();
        let request = request(method, uri, serde_json::to_vec(body)?)?;
        let reply = self.send(verb, request).await?;
        self.window.lock().observe(started.elapsed());
        Ok(serde_json::from_slice(&reply)?)
    }

    async fn send(&self, verb: &'static str, request: Request<Vec<u8>>) -> Result<Bytes, Failure> {
        let request = request.map(Bytes::from);
        let mut attempts = 0;
        loop {
            let paused_until = *self.paused_until.lock();
            if paused_until > Instant::now() {
                sleep_until(paused_until).await;
            }
            let reply = within_deadline(async {
                let reply = self.client().send(request.clone().map(Body::from)).await?;
                let (head, body) = reply.into_parts();
                Ok((head, body.collect_bytes().await?))
            })
            .await;
            self.count(
                verb,
                matches!(&reply, Ok((head, _)) if head.status.is_success()),
            );
            let (head, body) = reply?;
            if head.status.is_success() {
                return Ok(body);
            }
            attempts += 1;
            if head.status != StatusCode::TOO_MANY_REQUESTS || attempts == ATTEMPTS_WHEN_THROTTLED {
                return Err(refusal(head.status, &body));
            }
            let seconds = head.headers.get(header::RETRY_AFTER);
            let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(seconds.unwrap_or(1)).min(LONGEST_PAUSE);
            *self.paused_until.lock() = Instant::now() + pause;
        }
    }

    fn count(&self, verb: &'static str, succeeded: bool) {
        let outcome = if succeeded { "ok" } else { "error" };
        let labels = [("verb", verb), ("outcome", outcome)];
        self.metrics.requests.get_or_create(&labels).inc();
    }
}

/// kube sets no deadline of its own on a reply.
pub async fn within_deadline<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    let reply = timeout(REQUEST_DEADLINE, call).await;
    Ok(reply.map_err(|_| Failure::timed_out())??)
}

fn refusal(code: StatusCode, body: &[u8]) -> Failure {
    // A proxy or an aggregated API may answer in plain text.
    let status = serde_json::from_slice::<Status>(body)
        .unwrap_or_else(|_| Status::failure(code.canonical_reason().unwrap_or_default(), ""));
    status.with_code(code.as_u16()).into()
}

fn request(method: Method, uri: String, body: Vec<u8>) -> Result<Request<Vec<u8>>, Failure> {
    Request::builder()
        .method(method)
        .uri(uri)
        .header(header::CONTENT_TYPE, "application/json")
        .body(body)
        .map_err(|error| Failure::NoReply(format!("cannot form the request: {error}")))
}
