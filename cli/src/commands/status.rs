//! `muster status`.

use std::{fmt, num::NonZeroUsize};

use muster_proto::{
    time,
    v1::{ClusterResult, PolicySummary, State, StatusRequest, StatusResponse, Totals, View},
};

use crate::{
    Exit, Global,
    client::{Client, HubArgs, filter::FilterArgs},
    output::{
        Format, OutputArgs, Table, fleet,
        json::Json,
        style::{self, paint},
        text::{self, count},
    },
};

const TABLE_ROWS: usize = 50;
const LARGEST_PAGE: usize = 1000;

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if all is compliant or waived; 2 if something is not compliant, is pending or
awaits approval; and otherwise 3 if something is unknown.

Examples:
  muster status
  muster status --by cluster -l env=prod --severity high,critical
  muster status --cluster prod-1 --member shop --violations --history"
)]
pub struct Args {
    /// What a row is
    #[arg(long, default_value = "result", value_name = "ROW")]
    by: By,
    /// Print at most this many rows [default: 50 in a table, else all]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Add each result's first objects that are not compliant
    #[arg(long, conflicts_with = "by")]
    violations: bool,
    /// Add each result's recent transitions
    #[arg(long, conflicts_with = "by")]
    history: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    #[value(alias = "results")]
    Result,
    #[value(alias = "clusters")]
    Cluster,
    #[value(alias = "policies")]
    Policy,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let view = match args.by {
        By::Result => View::Results,
        By::Cluster => View::Clusters,
        By::Policy => View::Policies,
    };
    let usual = if args.all || args.output.format != Format::Table {
        usize::MAX
    } else {
        TABLE_ROWS
    };
    let request = StatusRequest {
        filter: Some(args.filter.into()),
        view: view.into(),
        violations: args.violations,
        history: args.history,
        ..Default::default()
    };
    let mut hub = args.hub.connect(global).await?;
    let status = fetch(
        &mut hub,
        request,
        args.limit.map_or(usual, NonZeroUsize::get),
    )
    .await?;
    args.output.print(&Json(&status), || Overview(&status))?;
    Ok(if status.holds.is_empty() {
        status.totals.unwrap_or_default().state().into()
    } else {
        Exit::NotCompliant
    })
}

async fn fetch(
    hub: &mut Client,
    request: StatusRequest,
    limit: usize,
) -> anyhow::Result<StatusResponse> {
    let mut page = async |page_token, wanted: usize| {
        let page_size = wanted.min(LARGEST_PAGE) as u32;
        let request = StatusRequest {
            page_size,
            page_token,
            ..request.clone()
        };
        hub.status(request).await.map(tonic::Response::into_inner)
    };
    let mut status = page(String::new(), limit).await?;
    while !status.next_page_token.is_empty() && rows(&status) < limit {
        let more = page(status.next_page_token.clone(), limit - rows(&status)).await?;
        status.results.extend(more.results);
        status.clusters.extend(more.clusters);
        status.policies.extend(more.policies);
        status.next_page_token = more.next_page_token;
    }
    Ok(status)
}

fn rows(status: &StatusResponse) -> usize {
    status.results.len() + status.clusters.len() + status.policies.len()
}

/// Totals, then what needs a person, then the rows.
pub struct Overview<'a>(pub &'a StatusResponse);

impl fmt::Display for Overview<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(status) = self;
        let held = status.holds.iter().map(|hold| hold.count as usize).sum();
        write_totals(out, &status.totals.unwrap_or_default(), held)?;
        write_notices(out, status)?;
        if !status.results.is_empty() {
            write!(out, "\n{}", fleet::results(&status.results))?;
        } else if !status.clusters.is_empty() {
            write!(out, "\n{}", fleet::clusters(&status.clusters))?;
        } else if !status.policies.is_empty() {
            write!(out, "\n{}", policy_table(&status.policies))?;
        }
        if !status.next_page_token.is_empty() {
            let hint = format!(
                "The worst {} are shown. `muster status --all` shows the rest.",
                rows(status)
            );
            writeln!(out, "{}", paint(style::DIM, hint))?;
        }
        status
            .results
            .iter()
            .try_for_each(|result| write_detail(out, result))
    }
}

fn write_totals(out: &mut fmt::Formatter<'_>, totals: &Totals, held: usize) -> fmt::Result {
    let Totals {
        connected,
        disconnected,
        ..
    } = totals;
    let agents = format!(
        "{connected} of {} connected",
        count((connected + disconnected) as usize, "cluster")
    );
    if totals.state() == State::Unspecified {
        return writeln!(out, "No results ({agents})");
    }
    write!(out, "{}", fleet::state(totals.state()))?;
    if held > 0 {
        write!(
            out,
            ", with {} held",
            paint(style::YELLOW, count(held, "deletion"))
        )?;
    }
    writeln!(out, " ({agents})")?;
    writeln!(out, "  Clusters  {}", fleet::counts(totals.clusters))?;
    writeln!(out, "  Policies  {}", fleet::counts(totals.policies))?;
    writeln!(out, "  Objects   {}", fleet::counts(totals.objects))
}

fn write_notices(out: &mut fmt::Formatter<'_>, status: &StatusResponse) -> fmt::Result {
    for hold in &status.holds {
        let (policy, digest) = (text::line(&hold.policy), text::line(&hold.digest));
        let (objects, clusters) = (
            count(hold.count as usize, "object"),
            count(hold.clusters as usize, "cluster"),
        );
        writeln!(
            out,
            "\n{} {policy} would delete {objects} on {clusters}",
            paint(style::YELLOW, "Held:")
        )?;
        for reason in &hold.reasons {
            writeln!(out, "  {}", text::line(reason))?;
        }
        writeln!(
            out,
            "  Undo the change, or run: muster approve --policy {policy} --digest {digest}"
        )?;
    }
    if !status.unplaced.is_empty() {
        writeln!(out, "\n{}", paint(style::YELLOW, "On no cluster:"))?;
    }
    for PolicySummary { policy, note, .. } in &status.unplaced {
        writeln!(out, "  {}: {}", text::line(policy), text::line(note))?;
    }
    Ok(())
}

fn policy_table(policies: &[PolicySummary]) -> Table<5> {
    let mut table = Table::new(["POLICY", "STATE", "MODE", "SEVERITY", "CLUSTERS"]);
    for policy in policies {
        table.row([
            (&policy.policy).into(),
            fleet::state_cell(policy.state()),
            if policy.terminating {
                "terminating"
            } else {
                fleet::mode(policy.enforced)
            }
            .into(),
            fleet::or_dash(&policy.severity).into(),
            fleet::counts(policy.results).into(),
        ]);
    }
    table
}

fn write_detail(out: &mut fmt::Formatter<'_>, result: &ClusterResult) -> fmt::Result {
    let detailed = result
        .report
        .as_ref()
        .filter(|report| report.violations.len() + report.history.len() > 0);
    let Some(report) = detailed else {
        return Ok(());
    };
    writeln!(
        out,
        "\n{}",
        paint(
            style::BOLD,
            format_args!("{} on {}", result.policy, result.cluster)
        )
    )?;
    for finding in &report.violations {
        let words = format!(
            "{}: {}",
            fleet::object(finding.object.as_ref()),
            finding.message
        );
        writeln!(
            out,
            "  {} {}",
            fleet::state(finding.state()),
            text::line(&words)
        )?;
    }
    for transition in &report.history {
        let at = time::from_proto(transition.time.unwrap_or_default());
        writeln!(
            out,
            "  {at:.0} {} {}",
            fleet::state(transition.state()),
            text::line(&transition.message)
        )?;
    }
    Ok(())
}
