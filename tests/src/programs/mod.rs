//! Finds the programs that tests run, and fetches missing ones into a cache.

mod envtest;

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::repository_path;

const CONTROL_PLANE: &[&str] = &["etcd=3", "kubernetes-server=1.34", "kubernetes-client=1.34"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm,
    Grpcurl,
    Buf,
    /// Never fetched.
    Chromium,
}

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Grpcurl => "grpcurl",
            Self::Buf => "buf",
            Self::Chromium => "chromium",
        }
    }

    fn conda_packages(self) -> &'static [&'static str] {
        match self {
            Self::Etcd | Self::ApiServer | Self::ControllerManager | Self::Kubectl => CONTROL_PLANE,
            Self::Helm => &["kubernetes-helm"],
            Self::Grpcurl => &["grpcurl"],
            Self::Buf => &["buf"],
            Self::Chromium => &[],
        }
    }

    /// From `KUBEBUILDER_ASSETS`, else conda-forge, else Kubernetes' envtest archive.
    pub fn locate(self) -> Result<PathBuf> {
        let (name, packages) = (self.name(), self.conda_packages());
        let in_envtest = matches!(self, Self::Etcd | Self::ApiServer | Self::Kubectl);
        if let Some(assets) = env::var_os("KUBEBUILDER_ASSETS") {
            let path = Path::new(&assets).join(name);
            if path.is_file() {
                return Ok(path);
            }
            ensure!(
                !in_envtest,
                "KUBEBUILDER_ASSETS is set, but there is no {}",
                path.display()
            );
        }
        if self == Self::Chromium {
            let browser = [name, "chromium-browser", "google-chrome"]
                .into_iter()
                .find_map(on_path);
            return browser.context("there is no Chromium on PATH");
        }
        // A server found on PATH could be of any version.
        if let Some(path) = on_path(name).filter(|_| packages != CONTROL_PLANE) {
            return Ok(path);
        }
        let cache = dirs::cache_dir()
            .context("there is no cache folder")?
            .join("muster");
        if let Some(conda) = ["micromamba", "mamba", "conda"]
            .into_iter()
            .find_map(on_path)
        {
            let prefix = cache.join(packages.join("_").replace('=', "-"));
            fill_once(&prefix, || conda_create(&conda, &prefix, packages))?;
            return Ok(prefix.join("bin").join(name));
        }
        if !in_envtest {
            bail!("{name} is missing: install it, or micromamba, which can fetch it");
        }
        let folder = cache.join(envtest::RELEASE);
        fill_once(&folder, || {
            envtest::Archive::for_this_machine()?.unpack_into(&folder)
        })?;
        Ok(folder.join(name))
    }

    pub fn path(self) -> PathBuf {
        self.locate().unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// For a test that may be skipped on a machine with only Rust. See [`skip`].
    pub fn or_skip(self) -> Option<crate::Command> {
        let path = self
            .locate()
            .inspect_err(|error| skip(&format!("{error:#}")));
        path.ok().map(crate::Command::new)
    }
}

/// Says why a test does not run on this machine. In CI, where everything must run, it fails instead.
pub fn skip(why: &str) {
    assert!(env::var_os("CI").is_none(), "{why}");
    notice(&format!("SKIPPED: {why}"));
}

/// Prints a line that the test runner does not capture.
pub fn notice(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

/// Runs `fill` unless an earlier run finished. Other processes wait for it.
fn fill_once(folder: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    fs::create_dir_all(folder.parent().context("a cache folder has a parent")?)?;
    let lock = File::create(folder.with_added_extension("lock"))?;
    lock.lock()?;
    let finished = folder.join(".finished");
    if !finished.exists() {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        notice(&format!("Fetching programs into {}", folder.display()));
        fill()?;
        File::create(finished)?;
    }
    Ok(())
}

fn conda_create(conda: &Path, prefix: &Path, packages: &[&str]) -> Result<()> {
    let mut command = Command::new(conda);
    command.args([
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
    ]);
    run(command.arg("--prefix").arg(prefix).args(packages)).map(drop)
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

/// The `muster` binary: `MUSTER_BINARY`, or the one built with the running test or tool.
pub fn muster_binary() -> PathBuf {
    env::var_os("MUSTER_BINARY")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            let mut folder = env::current_exe().expect("our own path");
            folder.pop();
            if folder.ends_with("deps") {
                folder.pop();
            }
            folder.join("muster")
        })
}

/// Under `cargo run`, builds `muster` in the running tool's profile. Cargo does that itself for tests.
pub fn build_muster() -> Result<()> {
    if let (Some(cargo), None) = (env::var_os("CARGO"), env::var_os("MUSTER_BINARY")) {
        let profile = if cfg!(debug_assertions) {
            "dev"
        } else {
            "release"
        };
        let mut command = Command::new(cargo);
        command
            .args(["build", "--bin", "muster", "--profile", profile])
            .current_dir(repository_path(""));
        // `cargo run` sets these for us, and build scripts that see them change would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(&name);
            }
        }
        ensure!(command.status()?.success(), "building muster failed");
    }
    Ok(())
}
