//! `muster up`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, bail, ensure};
use muster_agent::{Agent, Join, Source, Target};
use muster_hub::Hub;
use muster_policy::load;
use muster_proto::v1::{
    self, AddClusterRequest, ApplyRequest, Filter, LabelClusterRequest, ListClustersRequest,
    source::Content,
};
use prometheus_client::registry::Registry;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::Code;

use super::{agent::EnforcementArgs, cluster::parse_label, hub::Settings};
use crate::{
    Exit, Global,
    client::{self, Client},
    output::{self, fleet},
    server,
};

const LONGEST_NAME: usize = 63;

#[derive(clap::Args)]
#[command(
    after_help = "It runs until it is stopped. Other commands find it through the state directory.

Examples:
  muster up --kubeconfig ~/.kube/config -f policies/
  muster up --kubeconfig ~/.kube/config --context staging --context prod --label env=lab"
)]
pub struct Args {
    /// The kubeconfig of the clusters
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// A context to serve, as a cluster of that name. Repeatable [default: the current one]
    #[arg(long = "context", value_name = "NAME")]
    contexts: Vec<String>,
    /// A label for every cluster
    #[arg(long = "label", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// Files or folders to apply at the start, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    http: server::HttpArgs,
    #[command(flatten)]
    hub: Settings,
    #[command(flatten)]
    enforcement: EnforcementArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let stop = server::shutdown();
    // Input is checked before anything starts, so that a mistake stores nothing.
    let clusters = clusters(&args)?;
    let sources = client::sources(&args.files)?;
    for source in &sources {
        if let Some(Content::Data(bytes)) = &source.content {
            load::documents(&source.name, bytes, &args.namespace)?;
        }
    }
    let mut options = args.enforcement.options(Vec::new())?;

    let (state_dir, mut registry) = (global.state_dir(), Registry::default());
    let hub = Hub::start(args.hub.options(&state_dir, &mut registry)).await?;
    let serve = async {
        let address = hub.address().to_string();
        let mut api = client::open(&address, hub.ca_pem(), hub.admin_token()).await?;
        options.hubs.push(address.clone());
        let agent = Agent::new(options, &mut registry)?;

        let (mut targets, mut readiness) = (Vec::new(), Vec::new());
        for (name, source) in &clusters {
            let mut target = Target {
                name: Some(name.clone()),
                source: source.clone(),
                join: Join::None,
                state_dir: state_dir.join("targets").join(name),
            };
            let has_identity = agent.is_enrolled(&target).await?;
            target.join = register(&mut api, name, &args.labels, has_identity).await?;
            let (ready, is_ready) = watch::channel(false);
            targets.push((target, ready));
            readiness.push(is_ready);
        }
        let all_ready = move || readiness.iter().all(|ready| *ready.borrow());
        server::serve(&args.http, &state_dir, registry, all_ready).await?;
        apply(&mut api, sources, &args.namespace).await?;

        let names: Vec<_> = clusters.keys().map(String::as_str).collect();
        output::note(format_args!(
            "The hub is at {address}, serving {}. Try `muster status` or `muster ui`; Ctrl-C stops.",
            names.join(", ")
        ));
        run_agents(&agent, targets, &hub, &stop).await
    };
    let served = serve.await;
    hub.stop().await;
    served.map(|()| Exit::Fine)
}

/// The chosen contexts, by the names of their clusters.
fn clusters(args: &Args) -> anyhow::Result<BTreeMap<String, Source>> {
    let mut contexts = args.contexts.clone();
    if contexts.is_empty() {
        contexts.push(Source::current_context(&args.kubeconfig)?);
    }
    let mut clusters = BTreeMap::new();
    for context in contexts {
        let name = cluster_name(&context);
        ensure!(
            !name.is_empty(),
            "the context {context:?} needs a letter or digit in its name"
        );
        let source = Source::kubeconfig(args.kubeconfig.clone(), Some(context));
        source.check()?;
        if clusters.insert(name.clone(), source).is_some() {
            bail!("two contexts would both be the cluster {name}");
        }
    }
    Ok(clusters)
}

/// Contexts have names such as `admin@prod` and `arn:aws:eks:…:cluster/prod`, and clusters cannot.
fn cluster_name(context: &str) -> String {
    let context = context.to_ascii_lowercase();
    let words = context.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    // The end is the part that tells long names apart.
    name[name.len().saturating_sub(LONGEST_NAME)..]
        .trim_start_matches('-')
        .to_owned()
}

/// Gets a join token only for a cluster that is not enrolled, since a new token would also make its
/// agent accept whatever cluster the context leads to now.
async fn register(
    api: &mut Client,
    name: &str,
    labels: &[(String, String)],
    has_identity: bool,
) -> anyhow::Result<Join> {
    let request = ListClustersRequest {
        filter: Some(Filter {
            clusters: vec![name.to_owned()],
            ..Default::default()
        }),
        ..Default::default()
    };
    let enrolled = match api.list_clusters(request).await {
        Err(status) if status.code() == Code::NotFound => false,
        reply => reply?
            .get_ref()
            .clusters
            .iter()
            .any(|cluster| cluster.enrolled),
    };
    let (name, labels) = (name.to_owned(), labels.iter().cloned().collect());
    if !enrolled {
        let added = api
            .add_cluster(AddClusterRequest {
                name,
                labels,
                ttl: None,
            })
            .await?;
        return Ok(Join::Token(added.get_ref().join_token.parse()?));
    }
    ensure!(
        has_identity,
        "another agent has enrolled as {name}; to replace it, start `muster hub` and run `muster cluster remove {name}`"
    );
    api.label_cluster(LabelClusterRequest {
        name,
        set: labels,
        remove: Vec::new(),
    })
    .await?;
    Ok(Join::None)
}

async fn apply(api: &mut Client, sources: Vec<v1::Source>, namespace: &str) -> anyhow::Result<()> {
    if sources.is_empty() {
        return Ok(());
    }
    let namespace = namespace.to_owned();
    let applied = api.apply(ApplyRequest { sources, namespace }).await?;
    output::print(fleet::outcomes(&applied.get_ref().documents))
}

/// Runs until a signal, or until the hub or an agent fails.
async fn run_agents(
    agent: &Agent,
    targets: Vec<(Target, watch::Sender<bool>)>,
    hub: &Hub,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let mut running = JoinSet::new();
    for (target, ready) in targets {
        let (agent, stop) = (agent.clone(), stop.clone());
        running.spawn(async move {
            let _stop_the_others = stop.drop_guard_ref();
            let served = agent.run(&target, &ready, &stop).await;
            served.with_context(|| format!("cannot serve {}", target.name.unwrap_or_default()))
        });
    }
    let hub_failure = stop.run_until_cancelled(hub.failed()).await;
    stop.cancel();
    let served = running.join_all().await;
    hub_failure.map(Err).into_iter().chain(served).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_of_real_providers_become_cluster_names() {
        for (context, name) in [
            ("kind-kind", "kind-kind"),
            ("Admin@West_1", "admin-west-1"),
            (
                "default/api.example.com:6443/kube:admin",
                "default-api-example-com-6443-kube-admin",
            ),
            ("../..", ""),
            (
                "arn:aws:eks:ap-southeast-2:111122223333:cluster/payments-production-blue",
                "ks-ap-southeast-2-111122223333-cluster-payments-production-blue",
            ),
        ] {
            assert_eq!(cluster_name(context), name);
        }
    }
}
