//! `muster get`.

mod observed;

use itertools::Itertools;
use muster_proto::v1::{GetRequest, StoredDocument};
use serde_json::{Value, json};

use crate::{
    Exit, Global,
    client::{HubArgs, pages},
    output::{self, Format, OutputArgs, Table, fleet},
};

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  muster get
  muster get memberroll tenants -o yaml
  muster get members tenants --cluster prod-1
  muster get selections --cluster prod-1
  muster get findings --cluster prod-1 --state NonCompliant"
)]
pub struct Args {
    #[command(subcommand)]
    observed: Option<observed::Command>,
    /// A kind of document, such as policies or waiver [default: all but ManagedCluster and Secret]
    kind: Option<String>,
    /// Only the document of this name
    name: Option<String>,
    /// Only this namespace of the hub [default: all]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    if let Some(command) = args.observed {
        observed::run(command, global).await?;
        return Ok(Exit::Fine);
    }
    let request = GetRequest {
        kind: args.kind.unwrap_or_default(),
        name: args.name.unwrap_or_default(),
        namespace: args.namespace.unwrap_or_default(),
        ..Default::default()
    };
    let mut hub = args.hub.connect(global).await?;
    let documents = pages::all(async |page_token| {
        let page = hub
            .get(GetRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        Ok((page.documents, page.next_page_token))
    })
    .await?;
    if documents.is_empty() && args.output.format == Format::Table {
        output::note("No documents found");
        return Ok(Exit::Fine);
    }
    // As kubectl prints them, so that they can be applied again.
    let mut items: Vec<Value> = documents
        .iter()
        .map(|stored| serde_json::from_str(&stored.json))
        .try_collect()?;
    let printed = match items.len() {
        1 if !request.name.is_empty() => items.remove(0),
        _ => json!({"apiVersion": "v1", "kind": "List", "items": items}),
    };
    args.output.print(&printed, || table(&documents))?;
    Ok(Exit::Fine)
}

fn table(documents: &[StoredDocument]) -> Table<6> {
    let mut table = Table::new(["KIND", "NAMESPACE", "NAME", "CLUSTERS", "RESULTS", "NOTE"]);
    for stored in documents {
        let id = stored.r#ref.clone().unwrap_or_default();
        let placed = stored.clusters > 0 || !stored.note.is_empty();
        table.row([
            id.kind.into(),
            fleet::or_dash(id.namespace).into(),
            id.name.into(),
            if placed {
                stored.clusters.into()
            } else {
                "-".into()
            },
            fleet::counts(stored.results).into(),
            if stored.terminating {
                "Terminating"
            } else {
                &stored.note
            }
            .into(),
        ]);
    }
    table
}
