//! What `muster` processes have in common.

use std::fs;
use std::ops::Deref;
use std::path::Path;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Command, Process, eventually, muster_binary, patiently, scratch_dir};

/// `muster ARGS`, with a home and a state directory that do not exist.
pub fn muster(args: &[&str]) -> Command {
    let nowhere = scratch_dir().path().to_owned();
    Command::new(muster_binary())
        .env("MUSTER_STATE_DIR", nowhere.join("state"))
        .env("XDG_CONFIG_HOME", nowhere.join("config"))
        .env("HOME", nowhere)
        .args(args)
}

/// A `muster` server with a state directory of its own. It is also a [`Process`].
pub struct Server {
    process: Process,
    state: TempDir,
}

/// A `muster agent` process.
pub type Agent = Server;

impl Server {
    /// Starts `command` on a new state directory, and does not wait for it.
    pub fn spawn(name: &str, command: Command) -> Self {
        Self::spawn_in(scratch_dir(), name, command)
    }

    pub fn spawn_in(state: TempDir, name: &str, command: Command) -> Self {
        Self {
            process: command.env("MUSTER_STATE_DIR", state.path()).spawn(name),
            state,
        }
    }

    pub fn state_dir(&self) -> &Path {
        self.state.path()
    }

    /// Waits for a file in the state directory, and reads it.
    pub async fn state_file(&self, name: &str) -> String {
        eventually(name, async || {
            self.assert_running();
            fs::read_to_string(self.state_dir().join(name)).map(|text| text.trim().to_owned())
        })
        .await
    }

    /// The status and body of a GET on its health and metrics port.
    pub async fn http(&self, path: &str) -> (u16, String) {
        let ask = async || http_get(&self.state_file("http.address").await, path).await;
        eventually(path, ask).await
    }

    /// The sum of the samples whose name and labels start with `prefix`.
    pub async fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = self.http("/metrics").await;
        let samples = text.lines().filter(|line| line.starts_with(prefix));
        samples
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// The status and body of a plain HTTP GET.
pub async fn http_get(address: &str, path: &str) -> anyhow::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address).await?;
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())
        .await?;
    let mut answer = String::new();
    patiently(path, stream.read_to_string(&mut answer)).await?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    Ok((
        head.split(' ').nth(1).unwrap_or_default().parse()?,
        body.into(),
    ))
}
