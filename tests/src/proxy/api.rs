//! Faults in single requests to a real API server.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, HOST, RETRY_AFTER, TRANSFER_ENCODING,
};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::broadcast;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Proxy;
use crate::{Call, User, eventually};

type Matcher = Arc<dyn Fn(&Call) -> bool + Send + Sync>;
type Edit = Box<dyn Fn(&mut Value) + Send + Sync>;

enum Effect {
    Fail(StatusCode),
    Expire,
    HoldRequest,
    HoldAnswer,
    HoldEvents,
    RewriteRequest(Edit),
    RewriteAnswer(Edit),
}

struct Rule {
    matches: Matcher,
    effect: Effect,
    hits: AtomicUsize,
    lifted: CancellationToken,
}

/// A fault in force. Dropping it lifts it, and lets held requests go on.
#[must_use = "the fault is lifted when this is dropped"]
pub struct Fault(Arc<Rule>);

impl Fault {
    /// How many requests or events it has met.
    pub fn hits(&self) -> usize {
        self.0.hits.load(Relaxed)
    }

    pub async fn wait_for_hits(&self, count: usize) {
        eventually(&format!("a fault to be met {count} times"), async || {
            self.hits() >= count
        })
        .await;
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.0.lifted.cancel();
    }
}

/// Ends the matching watches, after a last event if it is not empty.
#[derive(Clone)]
struct Ending {
    matches: Matcher,
    last_event: String,
}

struct Shared {
    upstream: kube::Client,
    rules: Mutex<Vec<Arc<Rule>>>,
    calls: Mutex<Vec<Call>>,
    endings: broadcast::Sender<Ending>,
}

/// An HTTP proxy that passes requests to the API server as one user.
pub struct ApiProxy {
    shared: Arc<Shared>,
    tcp: Proxy,
    user: User,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl ApiProxy {
    pub async fn start(user: &User) -> Self {
        let shared = Arc::new(Shared {
            upstream: user.client().await,
            rules: Mutex::default(),
            calls: Mutex::default(),
            endings: broadcast::Sender::new(64),
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .expect("a free port");
        let tcp = Proxy::start(listener.local_addr().expect("an address")).await;
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap_or_default());
        let router = Router::new().fallback(handle).with_state(shared.clone());
        Self {
            user: user.via(&format!("http://{}", tcp.address())),
            _server: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, router).into_future(),
            )),
            shared,
            tcp,
        }
    }

    /// Leads through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        self.user.kubeconfig()
    }

    /// For faults in the connections themselves.
    pub fn tcp(&self) -> &Proxy {
        &self.tcp
    }

    /// Every request so far, also those that never reached the server.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().expect("not poisoned").clone()
    }

    fn add(
        &self,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
        effect: Effect,
    ) -> Fault {
        let rule = Arc::new(Rule {
            matches: Arc::new(matches),
            effect,
            hits: AtomicUsize::new(0),
            lifted: CancellationToken::new(),
        });
        self.shared
            .rules
            .lock()
            .expect("not poisoned")
            .push(rule.clone());
        Fault(rule)
    }

    /// Answers new requests with this status. Open watches go on: see [`ApiProxy::expire_watches`].
    pub fn fail(
        &self,
        code: u16,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
    ) -> Fault {
        self.add(
            matches,
            Effect::Fail(StatusCode::from_u16(code).expect("an HTTP status")),
        )
    }

    /// Answers new watches with a 410 event, as for a version that was compacted away.
    pub fn expire(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Fault {
        self.add(
            move |call| call.verb == "watch" && matches(call),
            Effect::Expire,
        )
    }

    /// Keeps requests from the server.
    pub fn hold(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Fault {
        self.add(matches, Effect::HoldRequest)
    }

    /// Lets requests take effect, but keeps their answers from the client.
    pub fn hold_answers(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Fault {
        self.add(matches, Effect::HoldAnswer)
    }

    /// Keeps the events of open and new watches from the client.
    pub fn hold_events(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Fault {
        self.add(matches, Effect::HoldEvents)
    }

    /// Edits the bodies of requests, as a mutating webhook would.
    pub fn rewrite(
        &self,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
        edit: impl Fn(&mut Value) + Send + Sync + 'static,
    ) -> Fault {
        self.add(matches, Effect::RewriteRequest(Box::new(edit)))
    }

    /// Edits the bodies of answers other than watches.
    pub fn rewrite_answers(
        &self,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
        edit: impl Fn(&mut Value) + Send + Sync + 'static,
    ) -> Fault {
        self.add(matches, Effect::RewriteAnswer(Box::new(edit)))
    }

    /// Ends open watches cleanly, as a timeout does. Clients resume them.
    pub fn close_watches(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) {
        self.end_watches(Arc::new(matches), String::new());
    }

    /// Ends open watches with a 410 event. Clients must list again.
    pub fn expire_watches(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) {
        self.end_watches(Arc::new(matches), expired_event());
    }

    fn end_watches(&self, matches: Matcher, last_event: String) {
        // This fails only if no watch is open.
        self.shared
            .endings
            .send(Ending {
                matches,
                last_event,
            })
            .ok();
    }
}

impl Shared {
    /// The rules in force that match `call` and have an effect at this `stage`, counted as hit.
    fn meet(&self, call: &Call, stage: fn(&Effect) -> bool) -> Vec<Arc<Rule>> {
        let mut rules = self.rules.lock().expect("not poisoned");
        rules.retain(|rule| !rule.lifted.is_cancelled());
        let met = rules
            .iter()
            .filter(|rule| stage(&rule.effect) && (rule.matches)(call));
        met.inspect(|rule| _ = rule.hits.fetch_add(1, Relaxed))
            .cloned()
            .collect()
    }

    async fn wait_while_held(&self, call: &Call, stage: fn(&Effect) -> bool) {
        for rule in self.meet(call, stage) {
            rule.lifted.cancelled().await;
        }
    }

    fn rewritten(&self, call: &Call, stage: fn(&Effect) -> bool, mut body: Bytes) -> Bytes {
        for rule in self.meet(call, stage) {
            if let Effect::RewriteRequest(edit) | Effect::RewriteAnswer(edit) = &rule.effect
                && let Ok(mut value) = serde_json::from_slice::<Value>(&body)
            {
                edit(&mut value);
                body = value.to_string().into();
            }
        }
        body
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    forward(shared, request)
        .await
        .unwrap_or_else(|_| failure(StatusCode::BAD_GATEWAY))
}

async fn forward(shared: Arc<Shared>, request: Request) -> anyhow::Result<Response> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let call = Call::parse(&head.method, &head.uri.to_string(), &body);
    shared
        .calls
        .lock()
        .expect("not poisoned")
        .push(call.clone());

    shared
        .wait_while_held(&call, |effect| matches!(effect, Effect::HoldRequest))
        .await;
    let endings = shared.endings.subscribe();
    let refusals = shared.meet(&call, |effect| {
        matches!(effect, Effect::Fail(_) | Effect::Expire)
    });
    match refusals.first().map(|rule| &rule.effect) {
        Some(Effect::Fail(code)) => return Ok(failure(*code)),
        Some(_) => return Ok(expired_event().into_response()),
        None => {}
    }
    let body = shared.rewritten(
        &call,
        |effect| matches!(effect, Effect::RewriteRequest(_)),
        body,
    );
    for header in [
        HOST,
        AUTHORIZATION,
        CONTENT_LENGTH,
        TRANSFER_ENCODING,
        ACCEPT_ENCODING,
    ] {
        head.headers.remove(header);
    }
    let answer = shared
        .upstream
        .send(Request::from_parts(head, body.into()))
        .await?;

    shared
        .wait_while_held(&call, |effect| matches!(effect, Effect::HoldAnswer))
        .await;
    let (mut head, body) = answer.into_parts();
    for header in [CONTENT_LENGTH, TRANSFER_ENCODING] {
        head.headers.remove(header);
    }
    let body = if call.verb == "watch" && head.status.is_success() {
        Body::from_stream(events(shared, call, body, endings))
    } else {
        let stage = |effect: &Effect| matches!(effect, Effect::RewriteAnswer(_));
        shared
            .rewritten(&call, stage, body.collect_bytes().await?)
            .into()
    };
    Ok(Response::from_parts(head, body))
}

/// A watch's events, each whole, so that an injected one never lands inside another.
fn events(
    shared: Arc<Shared>,
    call: Call,
    body: kube::client::Body,
    mut endings: broadcast::Receiver<Ending>,
) -> impl Stream<Item = io::Result<String>> {
    let (last_sender, last_event) = tokio::sync::oneshot::channel();
    let watched = call.clone();
    let ended = async move {
        while let Ok(ending) = endings.recv().await {
            if (ending.matches)(&watched) {
                last_sender.send(ending.last_event).ok();
                return;
            }
        }
    };
    let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    FramedRead::new(reader, LinesCodec::new())
        .map_err(io::Error::other)
        .and_then(move |line| {
            let (shared, call) = (shared.clone(), call.clone());
            async move {
                shared
                    .wait_while_held(&call, |effect| matches!(effect, Effect::HoldEvents))
                    .await;
                Ok(line + "\n")
            }
        })
        .take_until(ended)
        .chain(stream::iter([last_event]).map(|mut last| Ok(last.try_recv().unwrap_or_default())))
}

fn status(code: StatusCode, reason: &str) -> Value {
    let message = format!("injected fault: {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message})
}

fn failure(code: StatusCode) -> Response {
    let reason = match code {
        StatusCode::INTERNAL_SERVER_ERROR => "InternalError".into(),
        StatusCode::UNPROCESSABLE_ENTITY => "Invalid".into(),
        _ => code.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let retry = (code == StatusCode::TOO_MANY_REQUESTS).then_some([(RETRY_AFTER, "1")]);
    (code, retry, Json(status(code, &reason))).into_response()
}

fn expired_event() -> String {
    format!(
        "{}\n",
        json!({"type": "ERROR", "object": status(StatusCode::GONE, "Expired")})
    )
}
