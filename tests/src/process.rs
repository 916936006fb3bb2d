//! Child processes: servers that can be killed and restarted, and commands that run to their end.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::scratch::{process_group, scratch_dir};
use crate::wait::{eventually, patiently};

const LOG_LINES_ON_FAILURE: usize = 60;

/// A command line that can be run any number of times.
#[derive(Clone, Debug)]
pub struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdin: Vec<u8>,
}

impl Command {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let command = Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            stdin: Vec::new(),
        };
        // A test must never reach the cluster of the person who runs it.
        command.env("KUBECONFIG", "/dev/null")
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Adds `--name=value`.
    pub fn flag(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut flag = OsString::from(format!("--{name}="));
        flag.push(value);
        self.arg(flag)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// What [`Command::run`] writes to its standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    /// For tests that need the pipes themselves. The child still ends with this process.
    pub fn to_std(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.program);
        for inherited in ["MUSTER_HUB", "MUSTER_CONTEXT", "KUBERNETES_SERVICE_HOST"] {
            command.env_remove(inherited);
        }
        command
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .process_group(process_group());
        command
    }

    /// Runs it to its end, whatever its exit code.
    pub async fn run(&self) -> Output {
        let line = format!("{} {:?}", self.program.display(), self.args);
        let mut child = tokio::process::Command::from(self.to_std())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        let mut stdin = child.stdin.take().expect("piped");
        // A program may refuse its input without reading all of it.
        let feed = async move { stdin.write_all(&self.stdin).await.ok() };
        let both = futures::future::join(feed, child.wait_with_output());
        let output = patiently(&line, both).await.1.expect("the child's output");
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            line,
        }
    }

    /// Starts it in the background. `name` heads its log when a test fails.
    pub fn spawn(self, name: &str) -> Process {
        let process = Process {
            name: name.into(),
            output: scratch_dir(),
            running: Mutex::new(Running {
                command: self,
                child: None,
            }),
            quiet: false,
        };
        process.start();
        process
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Output {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let Self {
            line,
            stdout,
            stderr,
            ..
        } = &self;
        assert_eq!(self.code, code, "exit code of {line}\n{stdout}\n{stderr}");
        self
    }

    /// Asserts exit code 0, and returns standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Asserts exit code 1, and returns standard error.
    #[track_caller]
    pub fn error(self) -> String {
        self.exits(1).stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

struct Running {
    command: Command,
    child: Option<Child>,
}

/// A background process. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    name: String,
    output: TempDir,
    running: Mutex<Running>,
    quiet: bool,
}

impl Process {
    /// Shows its log only if it has died.
    pub(crate) fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts it again, after killing it if it still runs. The log goes on.
    pub fn start(&self) {
        self.kill();
        let append = |name| {
            let path = self.output.path().join(name);
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .expect("a log file")
        };
        let mut running = self.running();
        let mut command = running.command.to_std();
        command
            .stdin(Stdio::null())
            .stdout(append("stdout"))
            .stderr(append("stderr"));
        let child = command.spawn();
        running.child =
            Some(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")));
    }

    /// Changes the command line of later starts.
    pub fn reconfigure(&self, change: impl FnOnce(Command) -> Command) {
        let mut running = self.running();
        running.command = change(running.command.clone());
    }

    /// SIGKILL.
    pub fn kill(&self) {
        if let Some(mut child) = self.running().child.take() {
            child
                .kill()
                .and_then(|()| child.wait())
                .expect("our child can be killed");
        }
    }

    /// SIGTERM, then waits for it to end.
    pub async fn stop(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait().await
    }

    pub async fn wait(&self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || {
            self.exit_status()
        })
        .await
    }

    /// SIGSTOP: its connections stay open, but it answers nothing.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn signal(&self, signal: Signal) {
        self.assert_running();
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("our child takes signals");
    }

    pub fn pid(&self) -> u32 {
        self.running()
            .child
            .as_ref()
            .expect("it was not killed")
            .id()
    }

    /// Set if it ended other than by [`Process::kill`].
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.running()
            .child
            .as_mut()?
            .try_wait()
            .expect("our child's status")
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none() && self.running().child.is_some()
    }

    #[track_caller]
    pub fn assert_running(&self) {
        assert!(
            self.is_running(),
            "{} has ended: {:?}",
            self.name,
            self.exit_status()
        );
    }

    pub fn stdout(&self) -> String {
        read_lossy(&self.output.path().join("stdout"))
    }

    /// Standard error, over all its starts.
    pub fn log(&self) -> String {
        read_lossy(&self.output.path().join("stderr"))
    }

    /// Waits until it has printed `text` on either stream.
    pub async fn wait_for_output(&self, text: &str) {
        eventually(&format!("{} to print {text:?}", self.name), async || {
            let running = self.is_running();
            let printed = self.stdout().contains(text) || self.log().contains(text);
            assert!(
                printed || running,
                "{} ended without printing {text:?}",
                self.name
            );
            printed
        })
        .await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && (!self.quiet || self.exit_status().is_some()) {
            let text = self.stdout() + &self.log();
            let lines: Vec<_> = text.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
            eprintln!(
                "---- end of the log of {} ----\n{}",
                self.name,
                tail.join("\n")
            );
        }
        self.kill();
    }
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}
