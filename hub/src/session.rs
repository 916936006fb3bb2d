//! One agent's stream: what it has yet to be sent, and the questions that it has yet to answer.
//!
//! Only keys wait here, so a slow agent costs no more than its items, and gets their newest versions.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::OnceLock,
    time::Duration,
};

use muster_proto::v1::{Answer, Hello, Query, answer, query::Question};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::Name;

pub struct Session {
    pub cluster: Name,
    pub instance: String,
    pub agent_version: String,
    pub went_back: bool,
    outbox: Mutex<Outbox>,
    wake: Notify,
    closed: CancellationToken,
    reason: OnceLock<Status>,
}

#[derive(Default)]
struct Outbox {
    /// What the agent holds, until its snapshot is made.
    held: Option<BTreeMap<String, String>>,
    work: Work,
    next_query: u64,
    waiting: BTreeMap<u64, oneshot::Sender<Answer>>,
}

/// What to send next, in the order of the fields.
#[derive(Default)]
pub struct Work {
    /// With the hashes that the agent holds.
    pub snapshot: Option<BTreeMap<String, String>>,
    pub keys: BTreeSet<Name>,
    pub standby: Option<bool>,
    pub queries: BTreeMap<u64, Query>,
}

impl Session {
    /// The session closes when `stop` is cancelled.
    pub fn new(cluster: Name, hello: Hello, went_back: bool, stop: &CancellationToken) -> Self {
        Self {
            cluster,
            instance: hello.instance,
            agent_version: hello.agent_version,
            went_back,
            outbox: Mutex::new(Outbox {
                held: Some(hello.held),
                ..Outbox::default()
            }),
            wake: Notify::new(),
            closed: stop.child_token(),
            reason: OnceLock::new(),
        }
    }

    fn queue<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> T {
        let result = change(&mut self.outbox.lock());
        self.wake.notify_one();
        result
    }

    /// Makes this the agent that serves its cluster.
    pub fn activate(&self) {
        self.queue(|outbox| {
            outbox.work.snapshot = outbox.held.take();
            outbox.work.standby = Some(false);
        });
    }

    pub fn stand_by(&self) {
        self.queue(|outbox| outbox.work.standby = Some(true));
    }

    /// Notes that an item has changed or gone.
    pub fn mark(&self, key: &Name) {
        self.queue(|outbox| outbox.work.keys.insert(key.clone()));
    }

    /// Returns when there may be work.
    pub async fn woken(&self) {
        self.wake.notified().await;
    }

    pub fn take_work(&self) -> Work {
        mem::take(&mut self.outbox.lock().work)
    }

    /// Asks the agent, after any changes that it is owed. The error is for people.
    pub async fn ask(
        &self,
        question: Question,
        timeout: Duration,
    ) -> Result<answer::Result, String> {
        let (sender, receiver) = oneshot::channel();
        let id = self.queue(|outbox| {
            outbox.next_query += 1;
            let id = outbox.next_query;
            outbox.work.queries.insert(
                id,
                Query {
                    id,
                    question: Some(question),
                },
            );
            outbox.waiting.insert(id, sender);
            id
        });
        let _asked = Asked { session: self, id };
        let answer = self.closed.run_until_cancelled(receiver);
        match tokio::time::timeout(timeout, answer).await {
            Ok(Some(Ok(answer))) => match answer.result {
                Some(answer::Result::Error(error)) => Err(error),
                Some(result) => Ok(result),
                None => Err("its agent does not understand the question".into()),
            },
            Ok(_) => Err("its agent disconnected before it answered".into()),
            Err(_) => Err(format!("its agent did not answer within {timeout:.0?}")),
        }
    }

    pub fn answered(&self, answer: Answer) {
        if let Some(sender) = self.outbox.lock().waiting.remove(&answer.id) {
            // The asker may have given up.
            let _ = sender.send(answer);
        }
    }

    /// Ends the stream. The agent is given the first reason.
    pub fn close(&self, reason: Status) {
        let _ = self.reason.set(reason);
        self.closed.cancel();
    }

    pub async fn closed(&self) -> Status {
        self.closed.cancelled().await;
        self.reason.get().cloned().unwrap_or_else(crate::stopping)
    }
}

/// Forgets a question however its asker ends.
struct Asked<'a> {
    session: &'a Session,
    id: u64,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        let mut outbox = self.session.outbox.lock();
        outbox.waiting.remove(&self.id);
        outbox.work.queries.remove(&self.id);
    }
}
