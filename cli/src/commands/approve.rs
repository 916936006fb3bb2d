//! `muster approve`.

use std::fmt;

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use muster_proto::v1::{ApproveRequest, ApproveResponse};

use crate::{
    Exit, Global,
    client::HubArgs,
    output::{
        self, OutputArgs, fleet,
        json::Json,
        style::{self, paint},
        text::{self, count},
    },
};

const CLUSTERS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "It shows the held deletions and releases exactly those. At a terminal it asks first.

Examples:
  muster approve --policy default-deny --dry-run
  muster approve --policy default-deny --cluster canary-1"
)]
pub struct Args {
    /// The policy whose deletions are held
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    policy: String,
    /// Only on these clusters
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = NonEmpty::new())]
    clusters: Vec<String>,
    /// Fail unless what is held still has this digest, from `muster status` or --dry-run
    #[arg(long, value_parser = NonEmpty::new())]
    digest: Option<String>,
    /// Only show what is held
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long, conflicts_with = "dry_run")]
    yes: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let request = ApproveRequest {
        policy: args.policy,
        clusters: args.clusters,
        digest: args.digest.unwrap_or_default(),
        dry_run: true,
    };
    let mut hub = args.hub.connect(global).await?;
    let held = hub.approve(request.clone()).await?.into_inner();
    if args.dry_run {
        args.output.print(&Json(&held), || Holds(&held))?;
        return Ok(if held.holds.is_empty() {
            Exit::Fine
        } else {
            Exit::NotCompliant
        });
    }
    ensure!(
        !held.holds.is_empty(),
        "no deletions of {} are held",
        request.policy
    );
    output::note(Holds(&held).to_string().trim_end());
    ensure!(
        args.yes || output::ask("Delete them?")? != Some(false),
        "nothing was approved"
    );
    let request = ApproveRequest {
        dry_run: false,
        digest: held.digest,
        ..request
    };
    let released = hub.approve(request).await?.into_inner();
    args.output.print(&Json(&released), || {
        format!("Approved {}\n", count(released.count as usize, "deletion"))
    })?;
    Ok(Exit::Fine)
}

struct Holds<'a>(&'a ApproveResponse);

impl fmt::Display for Holds<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(held) = self;
        if held.holds.is_empty() {
            return writeln!(out, "No deletions are held");
        }
        for on in held.holds.iter().take(CLUSTERS_SHOWN) {
            let hold = on.hold.clone().unwrap_or_default();
            let title = paint(style::BOLD, format_args!("{} on {}", on.policy, on.cluster));
            writeln!(out, "{title}: {}", text::line(&hold.reasons.join("; ")))?;
            for object in &hold.sample {
                writeln!(
                    out,
                    "  {}",
                    paint(
                        style::RED,
                        format_args!("- {}", fleet::object(Some(object)))
                    )
                )?;
            }
            if let more @ 1.. = (hold.count as usize).saturating_sub(hold.sample.len()) {
                let list = format!(
                    "muster get findings --held --cluster {} --policy {}",
                    on.cluster, on.policy
                );
                writeln!(out, "  and {more} more: {}", text::line(&list))?;
            }
        }
        if let more @ 1.. = held.holds.len().saturating_sub(CLUSTERS_SHOWN) {
            writeln!(out, "and {}", count(more, "more hold"))?;
        }
        writeln!(
            out,
            "{} in all (digest {})",
            count(held.count as usize, "deletion"),
            text::line(&held.digest)
        )
    }
}
