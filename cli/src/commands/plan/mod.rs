//! `muster plan`.

mod markdown;
mod outline;
mod terminal;

use std::{path::PathBuf, time::Duration};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use muster_proto::v1::{
    ObjectChangeGroup, Outcome, PlanRequest, PlanResponse, PlanSummary, PolicyChangeGroup,
    plan_response::Part,
};
use serde::Serialize;
use tonic::Streaming;

use self::outline::Outline;
use crate::{
    Exit, Global,
    client::{self, HubArgs},
    output::{
        self,
        json::{self, Json},
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "The agents answer with the evaluator that enforces. Nothing is stored or written.
Exits 0 if nothing would change, 2 if something would, and 3 if a cluster did not answer.

Examples:
  muster plan -f policies/
  muster plan -f policies/ -o markdown > plan.md
  muster plan --delete -f policies/default-deny.yaml"
)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Plan to delete the documents, not to apply them
    #[arg(long)]
    delete: bool,
    /// How long clusters may take to answer
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = client::parse_duration)]
    timeout: Duration,
    /// Name every cluster and namespace, not just the first few
    #[arg(long)]
    all: bool,
    /// How to print the plan
    #[arg(
        short = 'o',
        long = "output",
        default_value = "text",
        value_name = "FORMAT"
    )]
    format: Format,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Yaml,
}

#[derive(Default)]
struct Plan {
    summary: PlanSummary,
    policies: Vec<PolicyChangeGroup>,
    changes: Vec<ObjectChangeGroup>,
}

#[derive(Serialize)]
struct PlanJson<'a> {
    summary: Json<'a, PlanSummary>,
    policies: Vec<Json<'a, PolicyChangeGroup>>,
    changes: Vec<Json<'a, ObjectChangeGroup>>,
}

impl Plan {
    fn json(&self) -> PlanJson<'_> {
        PlanJson {
            summary: Json(&self.summary),
            policies: json::each(&self.policies),
            changes: json::each(&self.changes),
        }
    }

    fn changes_nothing(&self) -> bool {
        let same = |outcome| matches!(outcome, Outcome::Unchanged | Outcome::NotFound);
        self.changes.is_empty()
            && self
                .summary
                .documents
                .iter()
                .all(|document| same(document.outcome()))
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let request = PlanRequest {
        sources: client::sources(&args.files)?,
        namespace: args.namespace,
        delete: args.delete,
        timeout: Some(args.timeout.try_into()?),
    };
    let plan = receive(
        args.hub
            .connect(global)
            .await?
            .plan(request)
            .await?
            .into_inner(),
    )
    .await?;
    let outline = || Outline::new(&plan, args.all);
    output::print(match args.format {
        Format::Text => terminal::Terminal(outline()).to_string(),
        Format::Markdown => markdown::Markdown(outline()).to_string(),
        Format::Json => serde_json::to_string_pretty(&plan.json())? + "\n",
        Format::Yaml => serde_saphyr::to_string(&plan.json())?,
    })?;
    Ok(if !plan.summary.silent.is_empty() {
        Exit::Unknown
    } else if plan.changes_nothing() {
        Exit::Fine
    } else {
        Exit::NotCompliant
    })
}

async fn receive(mut stream: Streaming<PlanResponse>) -> anyhow::Result<Plan> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(
            "{bar:30} {pos}/{len} clusters answered",
        )?)
        .with_finish(ProgressFinish::AndClear);
    let mut plan = Plan::default();
    while let Some(response) = stream.message().await? {
        match response.part {
            Some(Part::Progress(progress)) => {
                bar.set_length(progress.total.into());
                bar.set_position(progress.answered.into());
            }
            Some(Part::Policy(group)) => plan.policies.push(group),
            Some(Part::Change(group)) => {
                match plan.changes.last_mut().filter(|_| group.continued) {
                    Some(start) => start.places.extend(group.places),
                    None => plan.changes.push(group),
                }
            }
            Some(Part::Summary(summary)) => return Ok(Plan { summary, ..plan }),
            None => bail!("the hub sent a plan that this version of muster cannot read"),
        }
    }
    bail!("the hub stopped before the plan was complete")
}
