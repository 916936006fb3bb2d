//! `muster check`: a policy's verdict on files or on a cluster, without a hub and without a write.

mod hub;
mod report;

use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use kube::config::{KubeConfigOptions, Kubeconfig};
use muster_policy::{
    eval::{CompiledPolicy, Snapshot, Verdict},
    load,
    roll::Roll,
};

use self::{
    hub::{ClusterArgs, LocalHub},
    report::{PolicyReport, Report},
};
use crate::{
    Exit, Global, input,
    output::{self, OutputArgs},
};

const EXAMPLES: &str = "\
Examples:
  muster check -f policy.yaml --objects manifests/
  kubectl get namespaces,networkpolicies -A -o yaml | muster check -f policies/ --objects -
  muster check -f policies/ --kubeconfig ~/.kube/config --cluster prod-1 --label env=prod

Every policy is checked in inform mode, whatever its placement, dependencies and waivers.
Exit status: 0 compliant, 1 error, 2 not compliant, 3 unknown.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Policies, with the rolls, ConfigMaps and Secrets that they use on the hub: a file, a folder or -
    #[arg(short, long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    /// What the cluster holds: files, folders or -
    #[arg(long, num_args = 1.., value_name = "PATH", conflicts_with = "kubeconfig")]
    objects: Vec<PathBuf>,
    /// Read a cluster instead. Nothing is written to it
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, requires = "kubeconfig", value_name = "NAME")]
    context: Option<String>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    output: OutputArgs,
}

enum Subject {
    Files(Snapshot),
    Cluster(kube::Client),
}

impl Subject {
    async fn evaluate(
        &self,
        policy: CompiledPolicy,
        roll: Option<&Roll>,
    ) -> anyhow::Result<Verdict> {
        match self {
            Self::Files(snapshot) => Ok(snapshot.evaluate(&policy, roll)),
            Self::Cluster(client) => {
                muster_agent::engine::inspect(client.clone(), policy.inspecting(), roll.cloned())
                    .await
            }
        }
    }
}

pub async fn run(args: Args, _: &Global) -> anyhow::Result<Exit> {
    let stdin = args
        .files
        .iter()
        .chain(&args.objects)
        .filter(|path| *path == Path::new("-"));
    anyhow::ensure!(stdin.count() <= 1, "standard input can be read only once");
    let hub = LocalHub::new(&input::read(&args.files)?, &args.namespace, args.cluster)?;
    let subject = match &args.kubeconfig {
        Some(path) => Subject::Cluster(
            connect(path, args.context)
                .await
                .with_context(|| format!("the kubeconfig {} is unusable", path.display()))?,
        ),
        None => Subject::Files(snapshot(&args.objects)?),
    };
    let mut policies = Vec::new();
    for placed in hub.policies()? {
        policies.push(match hub.prepare(placed) {
            Ok((policy, roll)) => PolicyReport::new(
                &placed.id,
                &policy,
                &subject.evaluate(policy.clone(), roll).await?,
            ),
            Err((state, message)) => PolicyReport::unevaluated(&placed.id, state, &message),
        });
    }
    let report = Report::new(policies);
    args.output.print(&report, || &report)?;
    Ok(report.exit())
}

fn snapshot(paths: &[PathBuf]) -> anyhow::Result<Snapshot> {
    if paths.is_empty() {
        output::warning("there is neither --objects nor --kubeconfig, so the cluster is empty");
    }
    let sources = input::read(paths)?;
    let located = sources
        .iter()
        .map(|source| load::objects(&source.name, &source.bytes));
    let (objects, origins): (Vec<_>, Vec<_>) = located
        .flatten_ok()
        .map_ok(|object| (object.value, object.origin))
        .collect::<Result<_, _>>()?;
    Ok(Snapshot::new(objects).map_err(|(position, error)| origins[position].locate(error))?)
}

async fn connect(path: &Path, context: Option<String>) -> anyhow::Result<kube::Client> {
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    let mut config =
        kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?;
    config.default_retry = false;
    Ok(config.try_into()?)
}
