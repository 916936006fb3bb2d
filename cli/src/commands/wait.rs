//! `muster wait`.

use std::time::{Duration, Instant};

use anyhow::ensure;
use muster_proto::{
    retry::Backoff,
    v1::{Filter, State, WaitRequest, WaitResponse},
};

use super::status::Overview;
use crate::{
    Exit, Global,
    client::{self, HubArgs, filter::FilterArgs},
    output::{self, OutputArgs, fleet, json::Json, text},
};

/// How long past the timeout the hub may take to say what it was still waiting for.
const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    mut_arg("states", |states| states.hide(true)),
    after_help = "A result counts only if it reflects the latest apply and, with --member, once the agent has seen
that namespace. At the timeout this exits 2 if a cluster says that something is not compliant, and
3 if a cluster or the hub could not be reached.

Examples:
  kubectl create namespace shop && muster wait --cluster prod-1 --member shop
  muster apply -f tenants.yaml && muster wait --roll tenants --timeout 5m"
)]
pub struct Args {
    /// How long to wait
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = client::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let filter = Filter::from(args.filter);
    ensure!(
        filter.states.is_empty(),
        "`muster wait` waits for Compliant, so it takes no --state"
    );
    let waiting = outlast_outages(&args.hub, global, filter, Instant::now() + args.timeout);
    let waited = tokio::time::timeout(args.timeout + GRACE, waiting).await;
    let waited = waited.unwrap_or_else(|_| Ok(unknown("the hub did not answer".into())))?;
    args.output.print(&Json(&waited), || describe(&waited))?;
    Ok(match waited.state() {
        _ if waited.satisfied => Exit::Fine,
        State::NonCompliant | State::Pending => Exit::NotCompliant,
        _ => Exit::Unknown,
    })
}

/// A hub that is starting or restarting is waited for too.
async fn outlast_outages(
    hub: &HubArgs,
    global: &Global,
    filter: Filter,
    deadline: Instant,
) -> anyhow::Result<WaitResponse> {
    let left = || deadline.saturating_duration_since(Instant::now());
    let attempt = async || {
        let mut hub = hub.connect(global).await?;
        let request = WaitRequest {
            filter: Some(filter.clone()),
            timeout: Some(left().try_into()?),
        };
        anyhow::Ok(hub.wait(request).await?.into_inner())
    };
    let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
    loop {
        match attempt().await {
            Err(error) if client::is_outage(&error) => {
                if left().is_zero() {
                    return Ok(unknown(output::describe(&error)));
                }
                tokio::time::sleep(backoff.next().min(left())).await;
            }
            result => return result,
        }
    }
}

fn unknown(message: String) -> WaitResponse {
    WaitResponse {
        state: State::Unknown.into(),
        message,
        ..Default::default()
    }
}

fn describe(waited: &WaitResponse) -> String {
    if waited.satisfied {
        let totals = waited
            .status
            .as_ref()
            .and_then(|status| status.totals)
            .unwrap_or_default();
        return format!("Ready: {}\n", fleet::counts(totals.results));
    }
    let status = waited
        .status
        .as_ref()
        .map(|status| format!("\n{}", Overview(status)));
    format!(
        "Timed out: {}\n{}",
        text::line(&waited.message),
        status.unwrap_or_default()
    )
}
