//! A cluster's certificate authority, its users and their kubeconfigs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::{ControlPlane, Site};

pub(super) const ADMINS: &str = "system:masters";

/// A certificate and its key, as PEM.
pub struct KeyedCertificate {
    pub certificate: String,
    pub key: String,
}

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "test cluster");
        let key = KeyPair::generate().expect("a key");
        Self(CertifiedIssuer::self_signed(params, key).expect("a CA"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Good for a client called `name` in `group`, and for a server on loopback.
    pub fn issue(&self, name: &str, group: &str) -> KeyedCertificate {
        let hosts = ["localhost".to_owned(), "127.0.0.1".to_owned()];
        let mut params = CertificateParams::new(hosts).expect("valid names");
        params.distinguished_name.push(DnType::CommonName, name);
        params
            .distinguished_name
            .push(DnType::OrganizationName, group);
        let key = KeyPair::generate().expect("a key");
        let certificate = params.signed_by(&key, &self.0).expect("a certificate");
        KeyedCertificate {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        }
    }
}

/// Somebody whom one control plane knows.
#[derive(Clone)]
pub struct User {
    /// As RBAC and the audit log know them.
    pub name: String,
    /// Set for a service account.
    pub token: Option<String>,
    /// Their kubeconfig, with everything inline. Its one context is named after the cluster.
    pub config: Value,
    path: PathBuf,
}

impl User {
    pub(super) fn with_certificate(site: &Site, name: &str, group: &str) -> Self {
        let KeyedCertificate { certificate, key } = site.authority.issue(name, group);
        let credentials = json!({
            "client-certificate-data": BASE64_STANDARD.encode(certificate),
            "client-key-data": BASE64_STANDARD.encode(key),
        });
        Self::new(site, name, credentials)
    }

    fn new(site: &Site, name: &str, credentials: Value) -> Self {
        let cluster = &site.name;
        let account = format!("{name}@{cluster}");
        let ca = BASE64_STANDARD.encode(site.authority.pem());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": cluster,
            "clusters": [{"name": cluster, "cluster": {"server": site.url(), "certificate-authority-data": ca}}],
            "users": [{"name": account, "user": credentials}],
            "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": account}}],
        });
        Self {
            name: name.into(),
            token: credentials["token"].as_str().map(Into::into),
            path: save(site.dir.path(), &config),
            config,
        }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.path
    }

    /// The same user, reaching the cluster at another URL, such as a proxy's.
    pub fn via(&self, url: &str) -> Self {
        let mut user = self.clone();
        user.config["clusters"][0]["cluster"]["server"] = url.into();
        user.path = save(self.path.parent().expect("a folder"), &user.config);
        user
    }

    /// A client that does not retry.
    pub async fn client(&self) -> kube::Client {
        let file: Kubeconfig = serde_json::from_value(self.config.clone()).expect("a kubeconfig");
        let options = KubeConfigOptions::default();
        let config = kube::Config::from_custom_kubeconfig(file, &options);
        let mut config = config.await.expect("a usable kubeconfig");
        config.default_retry = false;
        config.proxy_url = None;
        config.try_into().expect("a client")
    }
}

/// Writes one kubeconfig with each user's context. The first is the current one.
pub fn merged_kubeconfig(users: &[&User]) -> PathBuf {
    let mut config = users[0].config.clone();
    for list in ["clusters", "users", "contexts"] {
        config[list] = users
            .iter()
            .map(|user| user.config[list][0].clone())
            .collect();
    }
    save(users[0].path.parent().expect("a folder"), &config)
}

fn save(dir: &Path, config: &Value) -> PathBuf {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let path = dir.join(format!(
        "kubeconfig-{}",
        SERIAL.fetch_add(1, Ordering::Relaxed)
    ));
    fs::write(&path, config.to_string()).expect("a kubeconfig file");
    path
}

impl ControlPlane {
    /// A user with no rights until [`ControlPlane::grant`] gives some.
    pub fn user(&self, name: &str) -> User {
        User::with_certificate(&self.site, name, "users")
    }

    /// A user with every right.
    pub fn admin(&self, name: &str) -> User {
        User::with_certificate(&self.site, name, ADMINS)
    }

    /// Creates the service account if need be. Each call gives a new token.
    pub async fn service_account(&self, namespace: &str, name: &str) -> User {
        let metadata = json!({"namespace": namespace, "name": name});
        self.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))
            .await;
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = self
            .request(Method::POST, &path, Some(&json!({"spec": {}})))
            .await;
        let credentials = json!({"token": reply.expect("a token")["status"]["token"]});
        User::new(
            &self.site,
            &format!("system:serviceaccount:{namespace}:{name}"),
            credentials,
        )
    }

    pub fn ca_pem(&self) -> String {
        self.site.authority.pem()
    }

    /// A certificate from the cluster's CA for a client called `name`, or a webhook on loopback.
    pub fn issue_certificate(&self, name: &str) -> KeyedCertificate {
        self.site.authority.issue(name, "users")
    }
}
