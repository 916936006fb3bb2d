//! Headless Chromium, driven through its DevTools pipe.

use std::{fs, path::PathBuf, process::Stdio};

use base64::{Engine, prelude::BASE64_STANDARD};
use muster_tests::*;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout},
};

/// Chromium reads commands on descriptor 3 and answers on 4.
const LAUNCH: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,900",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
];

pub struct Browser {
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    session: Option<String>,
    last_id: u64,
    /// What the page's scripts threw and nothing caught.
    pub exceptions: Vec<Value>,
    _chromium: Child,
    _profile: TempDir,
}

impl Browser {
    /// `None`, after saying so, on a machine without Chromium.
    pub async fn start() -> Option<Self> {
        Program::Chromium.or_skip()?;
        let profile = scratch_dir();
        let launch = Command::new("sh")
            .args(["-c", LAUNCH])
            .arg(Program::Chromium.path())
            .args(FLAGS)
            .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
            .flag("user-data-dir", profile.path())
            .env("TMPDIR", profile.path());
        let mut launch = tokio::process::Command::from(launch.to_std());
        let mut chromium = launch
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut browser = Self {
            commands: chromium.stdin.take().unwrap(),
            answers: BufReader::new(chromium.stdout.take().unwrap()),
            session: None,
            last_id: 0,
            exceptions: Vec::new(),
            _chromium: chromium,
            _profile: profile,
        };
        let tab = browser
            .call("Target.createTarget", json!({"url": "about:blank"}))
            .await;
        let session = browser
            .call(
                "Target.attachToTarget",
                json!({"targetId": tab["targetId"], "flatten": true}),
            )
            .await;
        browser.session = session["sessionId"].as_str().map(String::from);
        browser.call("Runtime.enable", json!({})).await;
        Some(browser)
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.as_str().into();
        }
        self.commands
            .write_all(format!("{command}\0").as_bytes())
            .await
            .unwrap();
        loop {
            let mut bytes = Vec::new();
            patiently(method, self.answers.read_until(0, &mut bytes))
                .await
                .unwrap();
            bytes.pop().expect("Chromium is running");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.last_id {
                return message["result"].take();
            } else if message["method"] == "Runtime.exceptionThrown" {
                self.exceptions.push(message);
            }
        }
    }

    pub async fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url})).await;
    }

    /// The value of a JavaScript expression; null if it threw.
    pub async fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        self.call("Runtime.evaluate", params).await["result"]["value"].take()
    }

    /// Waits until the page that the address names is drawn, and has all of these in its text.
    pub async fn wait_for(&mut self, parts: &[&str]) {
        let script = "document.querySelector('main').dataset.address === location.hash && document.body.textContent";
        let text = async || {
            self.eval(script)
                .await
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        eventually_where(&format!("{parts:?}"), text, |text| {
            parts.iter().all(|part| text.contains(part))
        })
        .await;
    }

    /// Saves a picture of the whole page in the folder `MUSTER_SCREENSHOTS`, if that is set.
    pub async fn screenshot(&mut self, name: &str) {
        if let Some(folder) = setting::<PathBuf>("MUSTER_SCREENSHOTS") {
            let picture = self
                .call(
                    "Page.captureScreenshot",
                    json!({"captureBeyondViewport": true}),
                )
                .await;
            let png = BASE64_STANDARD
                .decode(picture["data"].as_str().unwrap())
                .unwrap();
            fs::write(folder.join(format!("{name}.png")), png).unwrap();
        }
    }

    pub async fn click(&mut self, selector: &str) {
        let script = format!("document.querySelector({}).click(), true", json!(selector));
        eventually_eq(selector, json!(true), async || self.eval(&script).await).await;
    }

    /// Presses a key: a character, "Enter", or a name such as "ArrowDown".
    pub async fn press(&mut self, key: &str) {
        let text = match key {
            "Enter" => "\r",
            _ if key.len() == 1 => key,
            _ => "",
        };
        for event in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": event, "key": key, "text": text}),
            )
            .await;
        }
    }
}
