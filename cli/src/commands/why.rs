//! `muster why`.

use std::fmt;

use anyhow::{Context, bail};
use itertools::Itertools;
use muster_proto::v1::{ExplainRequest, ExplainResponse, Explanation, ListClustersRequest};

use crate::{
    Exit, Global,
    client::{Client, HubArgs},
    output::{
        OutputArgs, fleet,
        json::Json,
        style::{self, paint},
        text,
    },
};

/// Where the text after a topic starts.
const INDENT: usize = 13;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster why --cluster prod-1 --policy default-deny
  muster why --cluster prod-1 --member shop
  muster why --cluster prod-1 --member shop networkpolicy/default-deny")]
pub struct Args {
    /// An object, in the namespace that --member names or else cluster-scoped
    #[arg(value_name = "KIND/NAME", value_parser = parse_object)]
    object: Option<(String, String)>,
    /// The cluster to explain [default: the only one]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// A namespace on the cluster
    #[arg(long, value_name = "NAMESPACE")]
    member: Option<String>,
    /// Only these policies. They are explained even where they are not placed
    #[arg(long = "policy", value_name = "NAME", value_delimiter = ',')]
    policies: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

fn parse_object(object: &str) -> anyhow::Result<(String, String)> {
    let parts = object
        .split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
    let (kind, name) = parts.context("an object is KIND/NAME; for a namespace, use --member")?;
    Ok((kind.into(), name.into()))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let mut hub = args.hub.connect(global).await?;
    let cluster = match args.cluster {
        Some(cluster) => cluster,
        None => only_cluster(&mut hub).await?,
    };
    let (kind, name) = args.object.unwrap_or_default();
    let member = args.member.unwrap_or_default();
    let request = ExplainRequest {
        cluster,
        member,
        kind,
        name,
        policies: args.policies,
    };
    let answer = hub.explain(request).await?.into_inner();
    args.output.print(&Json(&answer), || Chain(&answer))?;
    Ok(if answer.unknown.is_empty() {
        Exit::Fine
    } else {
        Exit::Unknown
    })
}

async fn only_cluster(hub: &mut Client) -> anyhow::Result<String> {
    let request = ListClustersRequest {
        page_size: 2,
        ..Default::default()
    };
    match &hub.list_clusters(request).await?.into_inner().clusters[..] {
        [] => bail!("the hub has no clusters yet"),
        [only] => Ok(only.name.clone()),
        _ => bail!("the hub has several clusters: name one with --cluster"),
    }
}

struct Chain<'a>(&'a ExplainResponse);

impl fmt::Display for Chain<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(answer) = self;
        if let Some(cluster) = &answer.cluster {
            let facts = format!(
                "{}, labels {}",
                fleet::connection(cluster),
                fleet::labels(&cluster.labels)
            );
            writeln!(
                out,
                "Cluster {}: {}",
                paint(style::BOLD, &cluster.name),
                text::line(&facts)
            )?;
        }
        if !answer.unknown.is_empty() {
            writeln!(
                out,
                "{} {}",
                paint(style::YELLOW, "Unknown:"),
                text::line(&answer.unknown)
            )?;
        } else if answer.explanations.is_empty() {
            writeln!(out, "No policy reaches it.")?;
        }
        for (policy, links) in &answer.explanations.iter().chunk_by(|link| &link.policy) {
            writeln!(out)?;
            if !policy.is_empty() {
                writeln!(out, "{}", paint(style::BOLD, policy))?;
            }
            for link in links {
                write_link(out, link)?;
            }
        }
        Ok(())
    }
}

fn write_link(out: &mut fmt::Formatter<'_>, link: &Explanation) -> fmt::Result {
    let topic = paint(style::DIM, format_args!("{:1$}", link.topic, INDENT - 3));
    let Some(finding) = &link.finding else {
        return writeln!(out, "  {topic} {}", text::line(&link.text));
    };
    writeln!(
        out,
        "  {topic} {} {}",
        fleet::state(finding.state()),
        text::line(&link.text)
    )?;
    out.write_str(&style::diff(&finding.diff, INDENT))
}
