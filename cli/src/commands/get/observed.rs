//! What `muster get` lists from the clusters, as against the hub's documents.

use itertools::Itertools;
use muster_proto::v1::{
    ClusterSelection, Filter, Finding, ListFindingsRequest, ListFindingsResponse, ListRollsRequest,
    ListRollsResponse, ListSelectionsRequest, ListSelectionsResponse, RollStatus, State,
};

use crate::{
    Global,
    client::{HubArgs, pages},
    commands::cluster,
    output::{OutputArgs, Table, fleet, json::Json, text},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The same as `muster cluster list`
    Clusters(cluster::List),
    /// Count each roll's members on each cluster, or with --cluster list them
    Members(Members),
    /// List the namespaces that each selector takes on a cluster
    Selections(OnCluster),
    /// List the verdict on each object on a cluster
    Findings(Findings),
}

#[derive(clap::Args)]
pub struct Members {
    /// Only this roll
    roll: Option<String>,
    /// List the members on these clusters
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',')]
    clusters: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
pub struct OnCluster {
    /// The cluster to look at
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Only these policies
    #[arg(long = "policy", value_name = "NAME", value_delimiter = ',')]
    policies: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
pub struct Findings {
    /// Only this namespace on the cluster
    #[arg(long, value_name = "NAMESPACE")]
    member: Option<String>,
    /// Only these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',')]
    states: Vec<State>,
    /// List the objects whose deletion is held instead
    #[arg(long)]
    held: bool,
    #[command(flatten)]
    on: OnCluster,
}

pub async fn run(command: Command, global: &Global) -> anyhow::Result<()> {
    match command {
        Command::Clusters(args) => cluster::list(args, global).await,
        Command::Members(args) => members(args, global).await,
        Command::Selections(args) => selections(args, global).await,
        Command::Findings(args) => findings(args, global).await,
    }
}

async fn members(args: Members, global: &Global) -> anyhow::Result<()> {
    let members = !args.clusters.is_empty();
    let filter = Filter {
        roll: args.roll.unwrap_or_default(),
        clusters: args.clusters,
        ..Default::default()
    };
    let mut hub = args.hub.connect(global).await?;
    let rolls = pages::all(async |page_token| {
        let request = ListRollsRequest {
            filter: Some(filter.clone()),
            members,
            page_token,
            page_size: 0,
        };
        let page = hub.list_rolls(request).await?.into_inner();
        Ok((page.rolls, page.next_page_token))
    })
    .await?;
    let all = ListRollsResponse {
        rolls,
        ..Default::default()
    };
    args.output.print(&Json(&all), || {
        let counts = roll_table(&all.rolls);
        if members {
            format!("{counts}\n{}", member_table(&all.rolls))
        } else {
            counts.to_string()
        }
    })
}

fn roll_table(rolls: &[RollStatus]) -> Table<7> {
    let mut table = Table::new([
        "ROLL",
        "CLUSTER",
        "CONFIGURED",
        "PENDING",
        "TERMINATING",
        "GENERATION",
        "NOTE",
    ]);
    for roll in rolls {
        table.row([
            (&roll.roll).into(),
            (&roll.cluster).into(),
            roll.configured.into(),
            roll.pending.into(),
            roll.terminating.into(),
            format!("{}/{}", roll.observed_generation, roll.generation).into(),
            (&roll.unknown).into(),
        ]);
    }
    table
}

fn member_table(rolls: &[RollStatus]) -> Table<5> {
    let mut table = Table::new(["ROLL", "CLUSTER", "MEMBER", "STATE", "REASON"]);
    for roll in rolls {
        for member in &roll.members {
            table.row([
                (&roll.roll).into(),
                (&roll.cluster).into(),
                (&member.namespace).into(),
                format!("{:?}", member.state()).into(),
                (&member.reason).into(),
            ]);
        }
    }
    table
}

async fn selections(args: OnCluster, global: &Global) -> anyhow::Result<()> {
    let request = ListSelectionsRequest {
        cluster: args.cluster,
        policies: args.policies,
        ..Default::default()
    };
    let mut hub = args.hub.connect(global).await?;
    let parts = pages::all(async |page_token| {
        let page = hub
            .list_selections(ListSelectionsRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        Ok((page.selections, page.next_page_token))
    })
    .await?;
    let all = ListSelectionsResponse {
        selections: join_parts(parts),
        ..Default::default()
    };
    args.output
        .print(&Json(&all), || selection_table(&all.selections))
}

/// A long selection goes on in the next page.
fn join_parts(parts: Vec<ClusterSelection>) -> Vec<ClusterSelection> {
    let mut whole: Vec<ClusterSelection> = Vec::new();
    for part in parts {
        match whole.last_mut().filter(|last| last.id == part.id) {
            Some(last) => last.namespaces.extend(part.namespaces),
            None => whole.push(part),
        }
    }
    whole
}

fn selection_table(selections: &[ClusterSelection]) -> Table<4> {
    let mut table = Table::new(["SELECTOR", "POLICIES", "SIZE", "NAMESPACES"]);
    for selection in selections {
        let mut namespaces = text::some(selection.namespaces.iter(), 20);
        if !selection.unknown.is_empty() {
            namespaces = format!("Unknown: {}. Last known: {namespaces}", selection.unknown);
        }
        table.row([
            (&selection.description).into(),
            text::some(selection.policies.iter(), 3).into(),
            selection.size.into(),
            namespaces.into(),
        ]);
    }
    table
}

async fn findings(args: Findings, global: &Global) -> anyhow::Result<()> {
    let request = ListFindingsRequest {
        cluster: args.on.cluster,
        policies: args.on.policies,
        member: args.member.unwrap_or_default(),
        states: args.states.into_iter().map_into().collect(),
        held: args.held,
        ..Default::default()
    };
    let mut hub = args.on.hub.connect(global).await?;
    let mut templates = Vec::new();
    let findings = pages::all(async |page_token| {
        let page = hub
            .list_findings(ListFindingsRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        if templates.is_empty() {
            templates = page.templates;
        }
        Ok((page.findings, page.next_page_token))
    })
    .await?;
    let all = ListFindingsResponse {
        findings,
        templates,
        ..Default::default()
    };
    args.on
        .output
        .print(&Json(&all), || finding_table(&all.findings))
}

fn finding_table(findings: &[Finding]) -> Table<4> {
    let mut table = Table::new(["POLICY", "OBJECT", "STATE", "MESSAGE"]);
    for finding in findings {
        table.row([
            (&finding.policy).into(),
            fleet::object(finding.object.as_ref()).into(),
            fleet::state_cell(finding.state()),
            (&finding.message).into(),
        ]);
    }
    table
}
