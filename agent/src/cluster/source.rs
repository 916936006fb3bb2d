//! Reads a kubeconfig, and every file that it names, into a configuration that needs no files.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{
    Config,
    config::{AuthInfo, Kubeconfig, KubeconfigError},
};

use super::untrusted::Confinement;
use crate::disk::{self, Stamps};

/// Where the address of a cluster and the credentials for it come from.
#[derive(Clone, Debug)]
pub struct Source(Origin);

#[derive(Clone, Debug)]
enum Origin {
    Pod,
    File {
        path: PathBuf,
        context: Option<String>,
        /// Set for a kubeconfig that somebody else wrote.
        confinement: Option<Confinement>,
    },
}

impl Source {
    /// The cluster that this pod runs in, as its service account.
    pub fn in_cluster() -> Self {
        Self(Origin::Pod)
    }

    /// A kubeconfig of the user's own. Without `context`, its current one.
    pub fn kubeconfig(path: PathBuf, context: Option<String>) -> Self {
        Self(Origin::File {
            path,
            context,
            confinement: None,
        })
    }

    pub(crate) fn untrusted(path: PathBuf, confinement: Confinement) -> Self {
        Self(Origin::File {
            path,
            context: None,
            confinement: Some(confinement),
        })
    }

    pub(crate) fn confinement(&self) -> Option<&Confinement> {
        match &self.0 {
            Origin::Pod => None,
            Origin::File { confinement, .. } => confinement.as_ref(),
        }
    }

    /// The name of the current context of the kubeconfig at `path`.
    pub fn current_context(path: &Path) -> anyhow::Result<String> {
        context_name(&parse(path)?, None).with_context(|| unusable(path))
    }

    /// Says what is wrong with the files, without running a plugin or reaching the cluster.
    pub fn check(&self) -> anyhow::Result<()> {
        self.read(&mut Stamps::default()).map(drop)
    }

    /// Notes each file in `stamps` even on failure, since a change to one may be the cure.
    pub(super) fn read(&self, stamps: &mut Stamps) -> anyhow::Result<Config> {
        match &self.0 {
            Origin::Pod => read_pod(stamps),
            Origin::File {
                path,
                context,
                confinement,
            } => {
                stamps.note(path);
                let confinement = confinement.as_ref();
                if let Some(confinement) = confinement {
                    confinement.check_place(path)?;
                }
                let files = Files {
                    stamps,
                    confinement,
                };
                files
                    .resolve(parse(path)?, context.as_deref())
                    .with_context(|| unusable(path))
            }
        }
    }
}

fn unusable(path: &Path) -> String {
    format!("the kubeconfig {} is unusable", path.display())
}

fn read_pod(stamps: &mut Stamps) -> anyhow::Result<Config> {
    let mut config = Config::incluster().map_err(|error| {
        anyhow!("no kubeconfig was given, and this is not a pod with a service account: {error}")
    })?;
    if let Some(authority) = &config.root_cert_file {
        stamps.note(authority);
    }
    let mut files = Files {
        stamps,
        confinement: None,
    };
    files.inline_user(&mut config.auth_info)?;
    Ok(config)
}

fn parse(path: &Path) -> anyhow::Result<Kubeconfig> {
    disk::check_input(path).context("the kubeconfig is unreadable")?;
    Kubeconfig::read_from(path)
        .map_err(|error| match error {
            // A snippet would quote the lines around the fault, credentials included.
            KubeconfigError::Parse(error) => anyhow!("{}", error.without_snippet()),
            KubeconfigError::ReadConfig(error, _) => error.into(),
            other => anyhow!("{other}"),
        })
        .with_context(|| unusable(path))
}

fn context_name(kubeconfig: &Kubeconfig, wanted: Option<&str>) -> anyhow::Result<String> {
    let name = wanted.or(kubeconfig.current_context.as_deref());
    let name = name.filter(|name| !name.is_empty());
    Ok(name.context("it has no current-context")?.to_owned())
}

/// Reads the files that a kubeconfig names.
struct Files<'a> {
    stamps: &'a mut Stamps,
    confinement: Option<&'a Confinement>,
}

impl Files<'_> {
    fn resolve(
        mut self,
        mut kubeconfig: Kubeconfig,
        wanted: Option<&str>,
    ) -> anyhow::Result<Config> {
        let name = context_name(&kubeconfig, wanted)?;
        let context = (kubeconfig.contexts.iter())
            .find(|context| context.name == name)
            .and_then(|context| context.context.clone())
            .with_context(|| format!("it has no context {name:?}"))?;
        kubeconfig.current_context = Some(name);

        let cluster = (kubeconfig.clusters.iter_mut())
            .find(|cluster| cluster.name == context.cluster)
            .and_then(|cluster| cluster.cluster.as_mut())
            .with_context(|| format!("it has no cluster {:?}", context.cluster))?;
        self.inline(
            &mut cluster.certificate_authority,
            &mut cluster.certificate_authority_data,
            base64,
        )?;

        if let Some(name) = context.user.filter(|name| !name.is_empty()) {
            let user = (kubeconfig.auth_infos.iter_mut())
                .find(|user| user.name == name)
                .with_context(|| format!("it has no user {name:?}"))?;
            if let Some(user) = &mut user.auth_info {
                self.inline_user(user)?;
            }
        }
        Config::try_from(kubeconfig).map_err(|error| anyhow!("{error}"))
    }

    fn inline_user(&mut self, user: &mut AuthInfo) -> anyhow::Result<()> {
        if let Some(confinement) = self.confinement {
            confinement.check_user(user)?;
        }
        // Unlike the other files, a token file wins over the inline value, as in kubectl.
        if user.token_file.is_some() {
            user.token = None;
        }
        self.inline(&mut user.token_file, &mut user.token, |token| token)?;
        self.inline(
            &mut user.client_certificate,
            &mut user.client_certificate_data,
            base64,
        )?;
        self.inline(&mut user.client_key, &mut user.client_key_data, base64)
    }

    /// Replaces a path with the file's content, so that kube opens nothing itself.
    fn inline<T: From<String>>(
        &mut self,
        path: &mut Option<String>,
        data: &mut Option<T>,
        encode: fn(String) -> String,
    ) -> anyhow::Result<()> {
        let Some(path) = path.take().filter(|_| data.is_none()) else {
            return Ok(());
        };
        let path = Path::new(&path);
        self.stamps.note(path);
        if let Some(confinement) = self.confinement {
            confinement.check_reference(path)?;
        }
        let text = disk::read_input(path)?;
        ensure!(!text.is_empty(), "{} is empty", path.display());
        *data = Some(encode(text).into());
        Ok(())
    }
}

pub(super) fn base64(text: String) -> String {
    STANDARD.encode(text)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use tempfile::TempDir;

    use super::*;
    use crate::{ExecAllowList, failure::describe};

    /// A folder `a` with a kubeconfig for `user` and a token, beside a token that is not its own.
    fn folders(user: &str) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        let kubeconfig = format!(
            "current-context: c
contexts: [{{name: c, context: {{cluster: k, user: u}}}}]
clusters: [{{name: k, cluster: {{server: 'https://127.0.0.1:1'}}}}]
users: [{{name: u, user: {user}}}]"
        );
        fs::create_dir(root.path().join("a")).unwrap();
        fs::write(root.path().join("a/kubeconfig"), kubeconfig).unwrap();
        fs::write(root.path().join("a/token"), "mine\r\n").unwrap();
        fs::write(root.path().join("token"), "theirs").unwrap();
        symlink("../token", root.path().join("a/link")).unwrap();
        root
    }

    fn read_untrusted(user: &str) -> Result<serde_json::Value, String> {
        let root = folders(user);
        let confinement = Confinement {
            folder: root.path().join("a"),
            shared: false,
            exec: ExecAllowList {
                commands: vec!["cloud get-token".into()],
                variables: vec!["REGION".into()],
            },
        };
        let config = Source::untrusted(root.path().join("a/kubeconfig"), confinement)
            .read(&mut Stamps::default())
            .map_err(|error| describe(&error))?;
        Ok(serde_json::to_value(config.auth_info).unwrap())
    }

    #[test]
    fn a_token_file_is_read_without_its_newline() {
        let user = read_untrusted("{tokenFile: token}").unwrap();
        assert_eq!(user, serde_json::json!({"token": "mine"}));
    }

    #[test]
    fn an_untrusted_kubeconfig_reads_nothing_outside_its_folder() {
        for field in ["tokenFile", "client-key", "client-certificate"] {
            for path in ["../token", "link"] {
                let error = read_untrusted(&format!("{{{field}: {path}}}")).unwrap_err();
                assert!(error.contains("is outside"), "{error}");
            }
        }
    }

    #[test]
    fn an_untrusted_kubeconfig_runs_only_what_is_allowed() {
        let allowed = "command: cloud, args: [get-token, prod]";
        read_untrusted(&format!(
            "{{exec: {{{allowed}, env: [{{name: REGION, value: x}}]}}}}"
        ))
        .unwrap();
        for (user, cause) in [
            ("{exec: {command: other}}".to_owned(), "--allow-exec"),
            (
                "{exec: {command: ./cloud, args: [get-token]}}".to_owned(),
                "--allow-exec",
            ),
            (
                "{exec: {command: cloud, args: [copy]}}".to_owned(),
                "--allow-exec",
            ),
            ("{exec: {command: cloud}}".to_owned(), "--allow-exec"),
            (
                format!("{{exec: {{{allowed}, env: [{{name: PATH, value: x}}]}}}}"),
                "--allow-exec-env",
            ),
            ("{auth-provider: {name: gcp}}".to_owned(), "auth-provider"),
        ] {
            let error = read_untrusted(&user).unwrap_err();
            assert!(error.contains(cause), "{user}: {error}");
        }
    }

    #[test]
    fn a_syntax_error_names_its_line_and_quotes_no_credential() {
        let error = read_untrusted("{token: s3cret, [}").unwrap_err();
        assert!(
            error.contains("line 4") && !error.contains("s3cret"),
            "{error}"
        );
    }

    #[test]
    fn a_change_to_a_named_file_is_noticed() {
        let root = folders("{tokenFile: ../token}");
        let mut stamps = Stamps::default();
        let source = Source::kubeconfig(root.path().join("a/kubeconfig"), None);
        source.read(&mut stamps).unwrap();
        assert!(!stamps.changed());
        fs::write(root.path().join("token"), "rotated").unwrap();
        assert!(stamps.changed());
    }
}
