//! What a hub would do to the documents before an agent gets them.

use std::sync::Arc;

use muster_policy::{
    document::{Body, DocumentId, Kind, policy::Problem},
    eval::{CompiledPolicy, State},
    load,
    placement::{Placed, Placer, Trusted},
    roll::Roll,
};
use serde_json::json;

use crate::{commands::cluster::parse_label, input::Source, output};

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The cluster's name, for hub templates
    #[arg(long = "cluster", default_value = "local", value_name = "NAME")]
    name: String,
    /// A label of the cluster, for hub templates
    #[arg(long = "label", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
}

pub struct LocalHub {
    placer: Placer,
    cluster: String,
}

impl LocalHub {
    pub fn new(sources: &[Source], namespace: &str, cluster: ClusterArgs) -> anyhow::Result<Self> {
        let sources = sources
            .iter()
            .map(|source| (source.name.as_str(), &source.bytes[..]));
        let mut placer = Placer::new(Trusted::All);
        for document in load::batch(sources, namespace)? {
            placer.apply(Arc::new(document.value));
        }
        let id = DocumentId::new(Kind::ManagedCluster, "", &cluster.name);
        let mut managed = placer.get(&id).map_or_else(
            || json!({"apiVersion": id.kind.api_version(), "kind": id.kind.as_str(), "metadata": {"name": id.name}}),
            |given| given.json.clone(),
        );
        for (key, value) in cluster.labels {
            managed["metadata"]["labels"][key] = value.into();
        }
        placer.apply(Arc::new(muster_policy::document::Document::from_json(
            managed, namespace,
        )?));
        placer.settle();
        Ok(Self {
            placer,
            cluster: cluster.name,
        })
    }

    /// Every ConfigurationPolicy, wherever it is placed.
    pub fn policies(&self) -> anyhow::Result<Vec<&Placed>> {
        let roots = self
            .placer
            .documents()
            .filter(|document| document.id.kind.is_policy());
        let mut policies = Vec::new();
        for root in roots {
            match &root.body {
                Body::Policy(spec) if spec.disabled => {
                    output::warning(&format!("the Policy {} is disabled", root.id.path()))
                }
                _ => policies.extend(self.placer.templates(&root.id).iter().map(Arc::as_ref)),
            }
        }
        anyhow::ensure!(!policies.is_empty(), "-f names no policy to check");
        Ok(policies)
    }

    /// The policy as its agent would get it, and its roll. Otherwise the verdict that stands in.
    pub fn prepare(
        &self,
        placed: &Placed,
    ) -> Result<(CompiledPolicy, Option<&Roll>), (State, String)> {
        match &placed.problem {
            Some(Problem::Unsupported(why)) => return Err((State::Unknown, why.clone())),
            Some(Problem::Invalid(why)) => return Err((State::NonCompliant, why.clone())),
            None => {}
        }
        let failed = |why: String| (State::NonCompliant, format!("template-error; {why}"));
        let document = muster_hub::render_hub_templates(&self.placer, placed, &self.cluster)
            .map_err(|error| failed(format!("a hub template failed: {error}")))?;
        let policy =
            CompiledPolicy::from_value(&document).map_err(|error| failed(error.to_string()))?;
        let roll = policy
            .namespace_selector()
            .and_then(|selector| selector.member_roll.as_deref());
        let roll = roll
            .map(|name| self.roll(&placed.root.id.namespace, name))
            .transpose()?;
        Ok((policy, roll))
    }

    fn roll(&self, namespace: &str, name: &str) -> Result<&Roll, (State, String)> {
        let mut documents = Kind::ALL
            .into_iter()
            .filter_map(|kind| self.placer.get(&DocumentId::new(kind, namespace, name)));
        let roll = documents.find_map(|document| match &document.body {
            Body::Roll(roll) => Some(roll),
            _ => None,
        });
        roll.ok_or_else(|| {
            (
                State::Unknown,
                format!("the roll {namespace}/{name} is missing: add its file with -f"),
            )
        })
    }
}
