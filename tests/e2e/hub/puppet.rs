//! An agent that does only what a test tells it, over the real protocol.

use std::collections::BTreeMap;

use futures::{SinkExt, channel::mpsc};
use muster_proto::v1::{
    agent_service_client::AgentServiceClient, enrolment_service_client::EnrolmentServiceClient,
    item::Content, sync_request::Message as Up, sync_response::Message as Down,
};
use muster_proto::{Identity, JoinToken, keys};
use muster_tests::{Hub, State, patiently, v1};
use rcgen::{CertificateParams, KeyPair};
use tonic::{Status, Streaming};

/// A cluster's key and certificate.
pub struct Credentials {
    pub key: KeyPair,
    pub certificate: String,
}

pub fn request_for(key: &KeyPair) -> String {
    let request = CertificateParams::default().serialize_request(key);
    request.unwrap().pem().unwrap()
}

pub async fn enrol(hub: &Hub, token: &str, key: KeyPair) -> Result<Credentials, Status> {
    let request = v1::EnrolRequest {
        secret: token.parse::<JoinToken>().unwrap().secret,
        csr: request_for(&key),
    };
    let reply = EnrolmentServiceClient::new(hub.channel())
        .enrol(request)
        .await?;
    Ok(Credentials {
        key,
        certificate: reply.into_inner().certificate,
    })
}

pub struct Puppet {
    pub credentials: Credentials,
    pub instance: String,
    /// What it holds, by key.
    pub items: BTreeMap<String, v1::Item>,
    pub position: Option<v1::StorePosition>,
    stream: Option<(
        mpsc::UnboundedSender<v1::SyncRequest>,
        Streaming<v1::SyncResponse>,
    )>,
}

impl Puppet {
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            instance: "first".into(),
            items: BTreeMap::new(),
            position: None,
            stream: None,
        }
    }

    /// Adds a cluster, connects as it, and takes the snapshot.
    pub async fn join(hub: &Hub, cluster: &str, labels: &[(&str, &str)]) -> Self {
        let token = hub.add_cluster(cluster, labels).await;
        let mut puppet = Self::new(
            enrol(hub, &token, KeyPair::generate().unwrap())
                .await
                .unwrap(),
        );
        puppet.resume(hub).await;
        puppet
    }

    /// Another process with the same credentials.
    pub fn twin(&self, instance: &str) -> Self {
        let key = KeyPair::from_pem(&self.credentials.key.serialize_pem()).unwrap();
        let credentials = Credentials {
            key,
            certificate: self.credentials.certificate.clone(),
        };
        Self {
            instance: instance.into(),
            ..Self::new(credentials)
        }
    }

    pub async fn connect(&mut self, hub: &Hub) -> Result<(), Status> {
        let identity = Identity::from_pem(
            &self.credentials.certificate,
            self.credentials.key.serialize_pem(),
        );
        let channel =
            muster_proto::connect(&hub.address().to_string(), hub.ca_pem(), Some(identity))
                .await
                .unwrap();
        let (sender, requests) = mpsc::unbounded();
        let responses = AgentServiceClient::new(channel)
            .sync(requests)
            .await?
            .into_inner();
        self.stream = Some((sender, responses));
        let held = self
            .items
            .values()
            .map(|item| (item.key.clone(), item.hash.clone()));
        let hello = v1::Hello {
            instance: self.instance.clone(),
            agent_version: "test".into(),
            position: self.position.clone(),
            held: held.collect(),
        };
        self.send(Up::Hello(hello)).await;
        Ok(())
    }

    /// Connects, and returns the snapshot.
    pub async fn resume(&mut self, hub: &Hub) -> v1::Update {
        self.connect(hub).await.unwrap();
        self.update().await
    }

    pub fn hang_up(&mut self) {
        self.stream = None;
    }

    async fn send(&mut self, message: Up) {
        let (sender, _) = self.stream.as_mut().expect("connected");
        sender
            .send(v1::SyncRequest {
                message: Some(message),
            })
            .await
            .unwrap();
    }

    pub async fn next(&mut self) -> Result<Down, Status> {
        let (_, responses) = self.stream.as_mut().expect("connected");
        let response = patiently("a message from the hub", responses.message()).await?;
        Ok(response
            .and_then(|response| response.message)
            .expect("the stream goes on"))
    }

    /// Why the hub ended the stream.
    pub async fn ending(&mut self) -> Result<(), Status> {
        loop {
            self.next().await?;
        }
    }

    /// Applies the next update, and returns it with the items of all its parts.
    pub async fn update(&mut self) -> v1::Update {
        let mut items = Vec::new();
        let update = loop {
            if let Down::Update(mut part) = self.next().await.unwrap() {
                items.append(&mut part.items);
                if part.complete {
                    break v1::Update { items, ..part };
                }
            }
        };
        let listed = |key: &String| update.items.iter().any(|item| item.key == *key);
        self.items
            .retain(|key, _| !update.removed.contains(key) && (!update.snapshot || listed(key)));
        let whole = update.items.iter().filter(|item| item.content.is_some());
        self.items
            .extend(whole.map(|item| (item.key.clone(), item.clone())));
        self.position = update.position.clone();
        update
    }

    pub async fn update_until(&mut self, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            self.update().await;
        }
    }

    pub async fn query(&mut self) -> v1::Query {
        loop {
            if let Down::Query(query) = self.next().await.unwrap() {
                return query;
            }
        }
    }

    pub async fn answer(&mut self, id: u64, result: v1::answer::Result) {
        self.send(Up::Answer(v1::Answer {
            id,
            result: Some(result),
        }))
        .await;
    }

    pub fn keys(&self) -> Vec<&str> {
        self.items.keys().map(String::as_str).collect()
    }

    pub fn revision(&self) -> u64 {
        self.position
            .as_ref()
            .map_or(0, |position| position.revision)
    }

    /// `key` makes an item's key from the id of this policy in `default`.
    fn content(&self, key: fn(&str) -> String, name: &str) -> Option<&Content> {
        self.items.get(&key(&id(name)))?.content.as_ref()
    }

    pub fn assignment(&self, name: &str) -> Option<&v1::Assignment> {
        match self.content(keys::policy, name)? {
            Content::Assignment(assignment) => Some(assignment),
            _ => None,
        }
    }

    /// The JSON of an assignment, or "".
    pub fn document(&self, name: &str) -> &str {
        self.assignment(name).map_or("", |assignment| {
            str::from_utf8(&assignment.document).unwrap()
        })
    }

    pub fn withdrawal(&self, name: &str) -> Option<&v1::Withdrawal> {
        match self.content(keys::policy, name)? {
            Content::Withdrawal(withdrawal) => Some(withdrawal),
            _ => None,
        }
    }

    pub fn release(&self, name: &str) -> v1::Release {
        match self.content(keys::release, name) {
            Some(Content::Release(release)) => release.clone(),
            _ => v1::Release::default(),
        }
    }

    /// A result for the version that it holds.
    pub fn result(&self, name: &str, state: State) -> v1::PolicyResult {
        v1::PolicyResult {
            policy: id(name),
            hash: self.items[&keys::policy(&id(name))].hash.clone(),
            state: state.into(),
            message: format!("{name} is {state}"),
            phase: v1::Phase::Active.into(),
            ..Default::default()
        }
    }

    /// Reports results as of the last update.
    pub async fn tell(&mut self, policies: impl Into<Vec<v1::PolicyResult>>) {
        self.report(v1::Report {
            policies: policies.into(),
            revision: self.revision(),
            ..Default::default()
        })
        .await;
    }

    pub async fn report(&mut self, report: v1::Report) {
        self.send(Up::Report(report)).await;
    }
}

/// A name without a namespace is in `default`.
fn id(name: &str) -> String {
    if name.contains('/') {
        name.to_owned()
    } else {
        format!("default/{name}")
    }
}
