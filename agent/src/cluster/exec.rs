//! Runs a kubeconfig's credential plugin.
//!
//! kube can do this too, but it waits on the plugin forever and never renews a certificate.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig};
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, process::Command, time::timeout};

use super::source::base64;

/// Long enough for a person to log in through a browser.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Replaces the user's plugin, if there is one, with what it prints. Returns when that expires.
pub async fn resolve(user: &mut AuthInfo) -> anyhow::Result<Option<Timestamp>> {
    let Some(exec) = user.exec.take() else {
        return Ok(None);
    };
    let program = exec.command.as_deref().unwrap_or_default();
    let credential = timeout(TIMEOUT, run(program, &exec))
        .await
        .unwrap_or_else(|_| Err(anyhow!("it did not finish in {TIMEOUT:?}")))
        .with_context(|| format!("the exec plugin {program:?} failed"))?;
    if let Some(token) = credential.token {
        user.token = Some(token.into());
    }
    if let Some(certificate) = credential.client_certificate_data {
        user.client_certificate_data = Some(base64(certificate));
        user.client_key_data = credential.client_key_data.map(|key| base64(key).into());
    }
    Ok(credential.expiration_timestamp)
}

async fn run(program: &str, exec: &ExecConfig) -> anyhow::Result<Credential> {
    let mut request = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": false},
    });
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec.env.iter().flatten();
    let mut plugin = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables.filter_map(|pair| pair.get("name").zip(pair.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut output = Vec::new();
    let stdout = plugin.stdout.take().context("it has no output")?;
    stdout
        .take(MAX_OUTPUT_BYTES)
        .read_to_end(&mut output)
        .await?;
    let status = plugin.wait().await?;
    ensure!(status.success(), "{status}");
    // serde's message could quote the credential.
    let ExecCredential { status } = serde_json::from_slice(&output)
        .map_err(|_| anyhow!("it did not print an ExecCredential as JSON"))?;
    ensure!(
        status.token.is_some() || status.client_certificate_data.is_some(),
        "it printed neither a token nor a certificate"
    );
    Ok(status)
}
