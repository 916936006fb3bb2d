//! A real Kubernetes control plane on loopback.

mod audit;
mod objects;
mod rights;
mod users;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use http::Method;
use tempfile::TempDir;

pub use audit::Audit;
pub use objects::Refusal;
use users::{ADMINS, Authority};
pub use users::{KeyedCertificate, User, merged_kubeconfig};

use crate::{Command, Port, Process, Program, eventually, scratch_dir};

/// The user that agents run as, unless a test gives them another.
const AGENT: &str = "agent";

/// What a control plane keeps across restarts.
struct Site {
    name: String,
    dir: TempDir,
    authority: Authority,
    port: Port,
    etcd_ports: [Port; 2],
}

impl Site {
    fn url(&self) -> String {
        format!("https://{}", self.port.address())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, content).expect("a file in our own folder");
        path
    }

    fn etcd(&self) -> Command {
        let [client, peer] = self
            .etcd_ports
            .each_ref()
            .map(|port| format!("http://{}", port.address()));
        Command::new(Program::Etcd.path())
            .flag("data-dir", self.path("etcd"))
            .flag("listen-client-urls", &client)
            .flag("advertise-client-urls", &client)
            .flag("listen-peer-urls", &peer)
            .flag("initial-advertise-peer-urls", &peer)
            .flag("initial-cluster", format!("default={peer}"))
            .arg("--unsafe-no-fsync")
    }

    fn api_server(&self) -> Command {
        let serving = self.authority.issue("kube-apiserver", "servers");
        let certificate = self.file("server.crt", &serving.certificate);
        let key = self.file("server.key", &serving.key);
        Command::new(Program::ApiServer.path())
            .flag(
                "etcd-servers",
                format!("http://{}", self.etcd_ports[0].address()),
            )
            .flag("secure-port", self.port.number().to_string())
            .flag("tls-cert-file", &certificate)
            .flag("tls-private-key-file", &key)
            .flag("client-ca-file", self.file("ca.crt", &self.authority.pem()))
            .flag("service-account-key-file", &certificate)
            .flag("service-account-signing-key-file", &key)
            .flag("service-account-issuer", self.url())
            .flag("audit-policy-file", self.file("audit.yaml", audit::POLICY))
            .flag("audit-log-path", self.path("audit.log"))
            .args([
                "--audit-log-maxsize=100000",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--authorization-mode=RBAC",
                // So that Pods need no controller to make their account.
                "--disable-admission-plugins=ServiceAccount",
                // conda-forge's etcd is too old for streaming lists.
                "--feature-gates=WatchList=false,MutatingAdmissionPolicy=true",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            ])
            // Most of a short-lived server's start-up is garbage collection.
            .env("GOGC", "300")
    }
}

/// `etcd` and `kube-apiserver`, with RBAC, admission policies and an audit log.
///
/// Its helpers act as an administrator whom the audit log leaves out, and panic on failure.
pub struct ControlPlane {
    // Processes come first so that they end before their folder goes.
    api_server: Process,
    _etcd: Process,
    client: kube::Client,
    agent: User,
    kinds: Mutex<Vec<objects::Kind>>,
    site: Site,
}

impl ControlPlane {
    /// `name` is also the name of its kubeconfig context.
    pub async fn start(name: &str) -> Self {
        Self::start_with(name, &[]).await
    }

    /// With more flags for `kube-apiserver`.
    pub async fn start_with(name: &str, flags: &[&str]) -> Self {
        muster_proto::tls::install_provider();
        let site = Site {
            name: name.into(),
            dir: scratch_dir(),
            authority: Authority::new(),
            port: Port::reserve(),
            etcd_ports: [Port::reserve(), Port::reserve()],
        };
        let etcd = site.etcd().spawn(&format!("etcd {name}")).quiet();
        eventually("etcd to listen", async || {
            etcd.assert_running();
            tokio::net::TcpStream::connect(site.etcd_ports[0].address()).await
        })
        .await;
        let plane = Self {
            api_server: site
                .api_server()
                .args(flags)
                .spawn(&format!("kube-apiserver {name}"))
                .quiet(),
            _etcd: etcd,
            client: User::with_certificate(&site, "harness", ADMINS)
                .client()
                .await,
            agent: User::with_certificate(&site, AGENT, ADMINS),
            kinds: Mutex::default(),
            site,
        };
        plane.wait_until_ready().await;
        plane
    }

    /// Runs `kube-controller-manager` with the named controllers, such as `namespace,resourcequota`.
    ///
    /// `None`, with a notice, on a machine that cannot get it.
    pub fn start_controllers(&self, controllers: &str) -> Option<Process> {
        let command = (Program::ControllerManager.or_skip()?)
            .flag("kubeconfig", self.admin("harness").kubeconfig())
            .flag("controllers", controllers)
            .args([
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
            ]);
        Some(command.spawn("kube-controller-manager").quiet())
    }

    async fn wait_until_ready(&self) {
        for path in [
            "/readyz",
            "/api/v1/namespaces/default",
            "/api/v1/namespaces/kube-public",
        ] {
            eventually("kube-apiserver to be ready", async || {
                self.api_server.assert_running();
                self.request(Method::GET, path, None).await
            })
            .await;
        }
    }

    /// Kills `kube-apiserver` if it runs, and starts it on the same port and data.
    pub async fn restart(&self) {
        self.api_server.start();
        self.wait_until_ready().await;
    }

    /// To kill or freeze it.
    pub fn api_server(&self) -> &Process {
        &self.api_server
    }

    pub fn name(&self) -> &str {
        &self.site.name
    }

    pub fn address(&self) -> SocketAddr {
        self.site.port.address()
    }

    pub fn url(&self) -> String {
        self.site.url()
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The administrator that programs under test run as.
    pub fn agent_user(&self) -> &User {
        &self.agent
    }

    /// That of [`ControlPlane::agent_user`].
    pub fn kubeconfig(&self) -> &Path {
        self.agent.kubeconfig()
    }

    /// The requests of [`ControlPlane::agent_user`] from now on.
    pub fn audit(&self) -> Audit {
        self.audit_of(&self.agent)
    }

    pub fn audit_of(&self, user: &User) -> Audit {
        Audit::from_now(self.site.path("audit.log"), &user.name)
    }

    /// `kubectl`, as an administrator of that name.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        Command::new(Program::Kubectl.path())
            .env("KUBECONFIG", self.admin("kubectl").kubeconfig())
            .env("KUBECACHEDIR", self.site.path("kubectl-cache"))
            .args(args)
    }
}
