//! A `muster hub` process, and a client of its API.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::sync::Mutex;

use muster_proto::v1::hub_service_client::HubServiceClient;
use muster_proto::v1::{self, State};
use muster_proto::{Bearer, Channel, MAX_MESSAGE_BYTES};
use tempfile::TempDir;
use tonic::service::interceptor::InterceptedService;

use crate::{Agent, Command, ControlPlane, Objects, Port, Server};
use crate::{eventually, eventually_eq, eventually_where, muster, patiently, scratch_dir};

pub type Api = HubServiceClient<InterceptedService<Channel, Bearer>>;

/// It keeps its port and state across restarts. It is also a [`Server`] and a [`crate::Process`].
///
/// Its helpers use the admin token and panic on failure. They name a policy by its name or its id.
pub struct Hub {
    server: Server,
    port: Port,
    channel: Mutex<Option<Channel>>,
}

impl Deref for Hub {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// The documents as one file of a request.
pub fn sources(documents: impl Objects) -> Vec<v1::Source> {
    let content = Some(v1::source::Content::Text(documents.to_text()));
    vec![v1::Source {
        name: "test.yaml".into(),
        content,
    }]
}

/// Matches one cluster and one policy. An empty name matches all.
pub fn filter(cluster: &str, policy: &str) -> Option<v1::Filter> {
    Some(v1::Filter {
        clusters: one_or_all(cluster),
        policies: one_or_all(policy),
        ..Default::default()
    })
}

fn one_or_all(name: &str) -> Vec<String> {
    if name.is_empty() {
        Vec::new()
    } else {
        vec![name.into()]
    }
}

#[track_caller]
fn answer<T>(reply: tonic::Result<tonic::Response<T>>) -> T {
    reply.expect("the hub agrees").into_inner()
}

impl Hub {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// With more flags for `muster hub`.
    pub async fn start_with(flags: &[&str]) -> Self {
        Self::launch(scratch_dir(), muster(&["hub"]).args(flags)).await
    }

    /// With the Kubernetes store, in the namespace `default`. It installs the CRDs first,
    /// and a trusted namespace for each cluster, where [`Hub::settle`] puts its canaries.
    pub async fn start_on(management: &ControlPlane, clusters: &[&str]) -> Self {
        management
            .create_all(clusters.iter().map(|name| crate::namespace(name, &[])))
            .await;
        management.apply(muster(&["crds"]).run().await.ok()).await;
        let command = muster(&["hub", "--store=kubernetes", "--namespace=default"])
            .flag(
                "trusted-namespaces",
                [&["default"], clusters].concat().join(","),
            )
            .flag("kubeconfig", management.kubeconfig());
        Self::launch(scratch_dir(), command).await
    }

    /// Runs a command that serves a hub, such as `muster up`, on the given state directory.
    pub async fn launch(state: TempDir, command: Command) -> Self {
        muster_proto::tls::install_provider();
        let port = Port::reserve();
        let server = Server::spawn_in(
            state,
            "hub",
            command.flag("listen", port.address().to_string()),
        );
        let hub = Self {
            server,
            port,
            channel: Mutex::default(),
        };
        hub.wait_until_serving().await;
        hub
    }

    /// Kills it if it runs, starts it, and waits until it serves.
    pub async fn restart(&self) {
        self.server.start();
        self.wait_until_serving().await;
    }

    async fn wait_until_serving(&self) {
        let address = self.address().to_string();
        let channel = eventually("the hub to serve", async || {
            self.state_file("hub.address").await;
            muster_proto::connect(&address, self.state_file("ca.crt").await, None).await
        })
        .await;
        *self.channel.lock().expect("not poisoned") = Some(channel);
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn ca_pem(&self) -> String {
        std::fs::read_to_string(self.state_dir().join("ca.crt")).expect("the hub's CA")
    }

    pub fn admin_token(&self) -> String {
        let token = std::fs::read_to_string(self.state_dir().join("admin.token"));
        token.expect("the admin token").trim().into()
    }

    /// A connection without a client certificate.
    pub fn channel(&self) -> Channel {
        self.channel
            .lock()
            .expect("not poisoned")
            .clone()
            .expect("connected at the start")
    }

    pub fn api(&self) -> Api {
        self.api_with(&self.admin_token())
    }

    pub fn api_with(&self, token: &str) -> Api {
        HubServiceClient::with_interceptor(self.channel(), Bearer::new(token).expect("a token"))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// `muster ARGS` as a client of this hub.
    pub fn muster(&self, args: &[&str]) -> Command {
        muster(args).env("MUSTER_STATE_DIR", self.state_dir())
    }

    /// Returns the join token.
    pub async fn add_cluster(&self, name: &str, labels: &[(&str, &str)]) -> String {
        let labels = labels
            .iter()
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect();
        let request = v1::AddClusterRequest {
            name: name.into(),
            labels,
            ttl: None,
        };
        answer(self.api().add_cluster(request).await).join_token
    }

    /// Adds the cluster, starts its agent and waits until that has connected.
    pub async fn agent(&self, cluster: &str, kubeconfig: &Path, flags: &[&str]) -> Agent {
        self.agent_via(self.address(), cluster, kubeconfig, flags)
            .await
    }

    /// Like [`Hub::agent`], reaching the hub at another address, such as a proxy's.
    pub async fn agent_via(
        &self,
        hub: SocketAddr,
        cluster: &str,
        kubeconfig: &Path,
        flags: &[impl AsRef<OsStr>],
    ) -> Agent {
        let command = muster(&["agent"])
            .flag("hub", hub.to_string())
            .flag("join", self.add_cluster(cluster, &[]).await)
            .flag("kubeconfig", kubeconfig)
            .args(flags);
        let agent = Agent::spawn(&format!("agent {cluster}"), command);
        eventually(&format!("the agent of {cluster} to connect"), async || {
            agent.assert_running();
            self.cluster(cluster).await.connected
        })
        .await;
        agent
    }

    pub async fn cluster(&self, name: &str) -> v1::Cluster {
        let request = v1::ListClustersRequest {
            filter: filter(name, ""),
            ..Default::default()
        };
        answer(self.api().list_clusters(request).await)
            .clusters
            .remove(0)
    }

    pub async fn wait_connected(&self, cluster: &str, connected: bool) {
        let probe = async || self.cluster(cluster).await.connected;
        eventually_eq(&format!("the connection of {cluster}"), connected, probe).await;
    }

    pub async fn try_apply(&self, documents: impl Objects) -> tonic::Result<v1::ApplyResponse> {
        let request = v1::ApplyRequest {
            sources: sources(documents),
            ..Default::default()
        };
        patiently("an apply", self.api().apply(request))
            .await
            .map(tonic::Response::into_inner)
    }

    pub async fn apply(&self, documents: impl Objects) -> v1::ApplyResponse {
        self.try_apply(documents)
            .await
            .expect("the hub accepts the documents")
    }

    /// Deletes a document in `default` without confirming, so the deletion guard applies.
    pub async fn delete(&self, kind: &str, name: &str) -> v1::DeleteResponse {
        let document = v1::ObjectRef {
            kind: kind.into(),
            name: name.into(),
            ..Default::default()
        };
        let request = v1::DeleteRequest {
            documents: vec![document],
            ..Default::default()
        };
        answer(self.api().delete(request).await)
    }

    /// Deletes the documents as `muster delete --yes` does.
    pub async fn delete_confirmed(&self, documents: impl Objects) -> v1::DeleteResponse {
        let request = v1::DeleteRequest {
            sources: sources(documents),
            confirmed: true,
            ..Default::default()
        };
        answer(self.api().delete(request).await)
    }

    /// The first 1,000 results, with violations and history. An empty name matches all.
    pub async fn status(&self, cluster: &str, policy: &str) -> v1::StatusResponse {
        let request = v1::StatusRequest {
            filter: filter(cluster, policy),
            page_size: 1000,
            violations: true,
            history: true,
            ..Default::default()
        };
        answer(self.api().status(request).await)
    }

    pub async fn result(&self, cluster: &str, policy: &str) -> Option<v1::ClusterResult> {
        self.status(cluster, policy)
            .await
            .results
            .into_iter()
            .next()
    }

    /// Waits until the policy's result on the cluster passes `accept`.
    pub async fn wait_for_result(
        &self,
        cluster: &str,
        policy: &str,
        accept: impl Fn(&v1::ClusterResult) -> bool,
    ) -> v1::ClusterResult {
        let probe = async || self.result(cluster, policy).await;
        let what = format!("a result of {policy} on {cluster}");
        let result = eventually_where(&what, probe, |result| result.as_ref().is_some_and(&accept));
        result.await.expect("it was accepted")
    }

    /// Waits until the agent reports `state` for the latest version of the policy.
    pub async fn wait_for(&self, cluster: &str, policy: &str, state: State) -> v1::ClusterResult {
        self.wait_for_message(cluster, policy, state, "").await
    }

    /// Like [`Hub::wait_for`], with a message that contains `text`.
    pub async fn wait_for_message(
        &self,
        cluster: &str,
        policy: &str,
        state: State,
        text: &str,
    ) -> v1::ClusterResult {
        self.wait_for_result(cluster, policy, |result| {
            result.current && result.state() == state && result.message.contains(text)
        })
        .await
    }

    /// Waits until there are results, and every one is compliant.
    pub async fn wait_compliant(&self) {
        eventually("every result to be compliant", async || {
            let status = self.status("", "").await;
            let compliant = status
                .totals
                .is_some_and(|totals| totals.state() == State::Compliant);
            if compliant {
                Ok(())
            } else {
                Err(status.results.into_iter().next())
            }
        })
        .await;
    }

    /// Every page of a policy's per-object detail.
    pub async fn findings(&self, cluster: &str, policy: &str) -> Vec<v1::Finding> {
        let mut request = v1::ListFindingsRequest {
            cluster: cluster.into(),
            policies: one_or_all(policy),
            ..Default::default()
        };
        let mut findings = Vec::new();
        loop {
            let page = answer(self.api().list_findings(request.clone()).await);
            findings.extend(page.findings);
            if page.next_page_token.is_empty() {
                return findings;
            }
            request.page_token = page.next_page_token;
        }
    }

    /// The policy's namespaces on the cluster, once the agent has reported them.
    pub async fn selection(&self, cluster: &str, policy: &str) -> Option<v1::ClusterSelection> {
        let request = v1::ListSelectionsRequest {
            cluster: cluster.into(),
            policies: one_or_all(policy),
            ..Default::default()
        };
        answer(self.api().list_selections(request).await)
            .selections
            .into_iter()
            .next()
    }

    /// Waits until the roll's status on the cluster passes `accept`.
    pub async fn wait_for_roll(
        &self,
        cluster: &str,
        roll: &str,
        accept: impl Fn(&v1::RollStatus) -> bool,
    ) -> v1::RollStatus {
        let probe = async || self.roll(cluster, roll).await;
        let what = format!("a status of {roll} on {cluster}");
        let status = eventually_where(&what, probe, |status| status.as_ref().is_some_and(&accept));
        status.await.expect("it was accepted")
    }

    /// The roll's members on the cluster.
    pub async fn roll(&self, cluster: &str, roll: &str) -> Option<v1::RollStatus> {
        let filter = filter(cluster, "").map(|filter| v1::Filter {
            roll: roll.into(),
            ..filter
        });
        let request = v1::ListRollsRequest {
            filter,
            members: true,
            ..Default::default()
        };
        answer(self.api().list_rolls(request).await)
            .rolls
            .into_iter()
            .next()
    }
}
