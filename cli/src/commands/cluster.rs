//! `muster cluster`.

use std::time::Duration;

use anyhow::{Context, ensure};
use muster_proto::{
    time,
    v1::{
        AddClusterRequest, Filter, LabelClusterRequest, ListClustersRequest, ListClustersResponse,
        RemoveClusterRequest,
    },
};

use crate::{
    Exit, Global,
    client::{self, HubArgs, pages},
    output::{self, OutputArgs, fleet, json::Json, text},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster cluster add prod-1 --label env=prod > prod-1.token
  muster cluster label prod-1 region=eu canary-
  muster cluster list -l env=prod")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Register a cluster, and print a join token that its agent can use once
    Add(Add),
    /// Set and remove a cluster's labels
    Label(Label),
    /// Forget a cluster and shut its agent out. Nothing on it is deleted
    Remove(Remove),
    /// List clusters
    List(List),
}

#[derive(clap::Args)]
struct Add {
    name: String,
    /// A label for the cluster
    #[arg(long = "label", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// How long the token is good for
    #[arg(long, default_value = "24h", value_name = "DURATION", value_parser = client::parse_duration)]
    ttl: Duration,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
struct Label {
    name: String,
    /// KEY=VALUE sets a label, and KEY- removes one
    #[arg(required = true, value_name = "LABEL", value_delimiter = ',')]
    changes: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
struct Remove {
    name: String,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
pub struct List {
    /// Only clusters with these labels, such as env=prod,region!=eu
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    match args.command {
        Command::Add(args) => add(args, global).await?,
        Command::Label(args) => label(args, global).await?,
        Command::Remove(args) => remove(args, global).await?,
        Command::List(args) => list(args, global).await?,
    }
    Ok(Exit::Fine)
}

pub(super) fn parse_label(label: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = label
        .split_once('=')
        .with_context(|| format!("{label:?} is not KEY=VALUE"))?;
    Ok((key.into(), value.into()))
}

async fn add(args: Add, global: &Global) -> anyhow::Result<()> {
    ensure!(!args.ttl.is_zero(), "--ttl must be more than zero");
    let request = AddClusterRequest {
        name: args.name.clone(),
        labels: args.labels.into_iter().collect(),
        ttl: Some(args.ttl.try_into()?),
    };
    let added = args
        .hub
        .connect(global)
        .await?
        .add_cluster(request)
        .await?
        .into_inner();
    let what = if added.created {
        "added"
    } else {
        "exists already"
    };
    let until = time::from_proto(added.expires.unwrap_or_default());
    output::note(format_args!(
        "Cluster {} {what}. This token works once, until {until:.0}:",
        args.name
    ));
    output::line(added.join_token)
}

async fn label(args: Label, global: &Global) -> anyhow::Result<()> {
    let mut request = LabelClusterRequest {
        name: args.name,
        ..Default::default()
    };
    for change in &args.changes {
        match change.strip_suffix('-').filter(|key| !key.contains('=')) {
            Some(key) => request.remove.push(key.into()),
            None => request.set.extend([parse_label(change)?]),
        }
    }
    let labelled = args
        .hub
        .connect(global)
        .await?
        .label_cluster(request)
        .await?
        .into_inner();
    let cluster = labelled.cluster.unwrap_or_default();
    args.output.print(&Json(&cluster), || {
        fleet::clusters(std::slice::from_ref(&cluster))
    })
}

async fn remove(args: Remove, global: &Global) -> anyhow::Result<()> {
    let request = RemoveClusterRequest {
        name: args.name.clone(),
    };
    let removed = args
        .hub
        .connect(global)
        .await?
        .remove_cluster(request)
        .await?
        .into_inner();
    output::line(format_args!("Cluster {} removed", args.name))?;
    if !removed.left.is_empty() {
        output::line(text::line(&format!(
            "These policies' objects stay on it: {}",
            removed.left.join(", ")
        )))?;
    }
    Ok(())
}

pub async fn list(args: List, global: &Global) -> anyhow::Result<()> {
    let filter = Filter {
        cluster_selector: args.selector.unwrap_or_default(),
        ..Default::default()
    };
    let mut hub = args.hub.connect(global).await?;
    let clusters = pages::all(async |page_token| {
        let request = ListClustersRequest {
            filter: Some(filter.clone()),
            page_token,
            page_size: 0,
        };
        let page = hub.list_clusters(request).await?.into_inner();
        Ok((page.clusters, page.next_page_token))
    })
    .await?;
    let all = ListClustersResponse {
        clusters,
        ..Default::default()
    };
    args.output
        .print(&Json(&all), || fleet::clusters(&all.clusters))
}
