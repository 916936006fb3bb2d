//! `muster delete`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use itertools::Itertools;
use muster_proto::v1::{DeleteRequest, DeleteResponse, ObjectRef, Outcome, Prune};

use crate::{
    Exit, Global,
    client::{self, HubArgs},
    output::{
        self, OutputArgs, fleet,
        json::Json,
        text::{self, count},
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "If policies would prune objects, this shows how many and asks first.

Examples:
  muster delete -f policies/default-deny.yaml
  muster delete configurationpolicy default-deny --orphan"
)]
pub struct Args {
    /// The kind of the documents, such as policy or memberroll
    #[arg(
        requires = "names",
        required_unless_present = "files",
        conflicts_with = "files"
    )]
    kind: Option<String>,
    /// Their names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Delete the documents in these files or folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Prune without asking, past the deletion guard's limits too
    #[arg(short, long)]
    yes: bool,
    /// Leave the objects on the clusters. This also ends a policy that is terminating
    #[arg(long)]
    orphan: bool,
    /// Succeed even if a document does not exist
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let kind = args.kind.unwrap_or_default();
    let named = |name| ObjectRef {
        kind: kind.clone(),
        name,
        ..Default::default()
    };
    let mut request = DeleteRequest {
        sources: client::sources(&args.files)?,
        documents: args.names.into_iter().map(named).collect(),
        namespace: args.namespace,
        orphan: args.orphan,
        dry_run: true,
        confirmed: false,
    };
    let mut hub = args.hub.connect(global).await?;
    let preview = hub.delete(request.clone()).await?.into_inner();
    if !args.ignore_not_found {
        require_all(&preview)?;
    }
    request.confirmed = confirm(&preview.prunes, args.yes)?;
    request.dry_run = false;
    let deleted = hub.delete(request).await?.into_inner();
    args.output
        .print(&Json(&deleted), || fleet::outcomes(&deleted.documents))?;
    Ok(Exit::Fine)
}

fn require_all(preview: &DeleteResponse) -> anyhow::Result<()> {
    let missing = preview
        .documents
        .iter()
        .filter(|one| one.outcome() == Outcome::NotFound);
    let missing = missing
        .map(|one| fleet::object(one.document.as_ref()))
        .collect_vec();
    ensure!(
        missing.is_empty(),
        "{} not found, so nothing was deleted (see --ignore-not-found)",
        text::some(missing.iter(), 5)
    );
    Ok(())
}

/// Whether a person agreed to prune. With nothing to show them, the deletion guard stays on.
fn confirm(prunes: &[Prune], yes: bool) -> anyhow::Result<bool> {
    let prunes = prunes
        .iter()
        .filter(|prune| prune.objects > 0 || prune.uncounted_clusters > 0);
    let shown = prunes.map(describe).join("\n");
    if shown.is_empty() {
        return Ok(yes);
    }
    output::note(text::lines(&shown));
    match if yes {
        Some(true)
    } else {
        output::ask("Delete them?")?
    } {
        Some(true) => Ok(true),
        Some(false) => bail!("nothing was deleted"),
        None => bail!(
            "nothing was deleted: pass --yes to prune these objects, or --orphan to leave them"
        ),
    }
}

fn describe(prune: &Prune) -> String {
    let objects = count(prune.objects as usize, "object");
    let clusters = count(prune.clusters as usize, "cluster");
    let uncounted = match prune.uncounted_clusters {
        0 => String::new(),
        some => format!(", or more: {some} of them gave no current count"),
    };
    format!("{} prunes {objects} on {clusters}{uncounted}", prune.policy)
}
