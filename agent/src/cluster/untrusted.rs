//! What a kubeconfig that somebody else wrote may make the agent read and run.

use std::{
    iter,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use kube::config::{AuthInfo, ExecConfig};

/// The exec plugins that hosted targets may use. By default, none.
#[derive(Clone, Debug, Default)]
pub struct ExecAllowList {
    /// Each is a command as the kubeconfig spells it, then the arguments that must come first.
    pub commands: Vec<String>,
    /// The environment variables that a kubeconfig may set. Many, such as `PATH`, choose what runs.
    pub variables: Vec<String>,
}

impl ExecAllowList {
    fn check(&self, exec: &ExecConfig) -> anyhow::Result<()> {
        let command = exec.command.as_deref().unwrap_or_default();
        let arguments = exec.args.iter().flatten().map(String::as_str);
        let words: Vec<_> = iter::once(command).chain(arguments).collect();
        let allows = |entry: &String| {
            let start: Vec<_> = entry.split_whitespace().collect();
            !start.is_empty() && words.starts_with(&start)
        };
        ensure!(
            self.commands.iter().any(allows),
            "no --allow-exec permits its exec plugin {command:?} with these arguments"
        );
        for name in exec
            .env
            .iter()
            .flatten()
            .filter_map(|pair| pair.get("name"))
        {
            ensure!(
                self.variables.contains(name),
                "no --allow-exec-env permits its exec plugin to set {name:?}"
            );
        }
        Ok(())
    }
}

/// The bounds of one hosted target.
#[derive(Clone, Debug)]
pub struct Confinement {
    pub folder: PathBuf,
    /// Other targets' files are in the folder too, so the kubeconfig may name none.
    pub shared: bool,
    pub exec: ExecAllowList,
}

impl Confinement {
    /// Checks that `path` is in the folder once symlinks are followed.
    pub fn check_place(&self, path: &Path) -> anyhow::Result<()> {
        let real = |path: &Path| {
            path.canonicalize()
                .with_context(|| format!("cannot read {}", path.display()))
        };
        ensure!(
            real(path)?.starts_with(real(&self.folder)?),
            "{} is outside the target's folder {}",
            path.display(),
            self.folder.display()
        );
        Ok(())
    }

    /// Checks a path that the kubeconfig names.
    pub fn check_reference(&self, path: &Path) -> anyhow::Result<()> {
        ensure!(
            !self.shared,
            "it names the file {}; embed the content, or give the target a folder of its own",
            path.display()
        );
        self.check_place(path)
    }

    pub fn check_user(&self, user: &AuthInfo) -> anyhow::Result<()> {
        ensure!(
            user.auth_provider.is_none(),
            "a hosted target cannot use auth-provider, which may run any command; use an exec plugin"
        );
        user.exec.iter().try_for_each(|exec| self.exec.check(exec))
    }
}
