//! Logs, which always go to standard error.

use std::{env, io};

use anstream::{AutoStream, ColorChoice};
use anyhow::anyhow;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Servers say what they do. Clients stay quiet unless `MUSTER_LOG` asks.
pub fn start(format: Format, is_server: bool) -> anyhow::Result<()> {
    // kube logs each failed request without its cause. We log the cause ourselves.
    let default = if is_server {
        "warn,muster=info,kube_client::client::builder=off"
    } else {
        "off"
    };
    let wanted = env::var("MUSTER_LOG").ok().filter(|text| !text.is_empty());
    let filter = EnvFilter::try_new(wanted.as_deref().unwrap_or(default))
        .map_err(|error| anyhow!("MUSTER_LOG is not a log filter: {error}"))?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        // Reporting a failed write to standard error would panic on a closed pipe.
        .log_internal_errors(false)
        .with_writer(io::stderr);
    match format {
        Format::Json => logs.json().flatten_event(true).init(),
        Format::Text => logs
            .with_target(false)
            .with_ansi(AutoStream::choice(&io::stderr()) != ColorChoice::Never)
            .init(),
    }
    Ok(())
}
