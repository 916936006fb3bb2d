//! `muster waive`.

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use itertools::Itertools;
use jiff::{Timestamp, Unit};
use muster_proto::v1::{ApplyRequest, Filter, Source, StatusRequest, View, source::Content};
use serde_json::json;

use crate::{
    Exit, Global,
    client::{self, Client, HubArgs},
    output::{self, OutputArgs, fleet, json::Json},
};

#[derive(clap::Args)]
#[command(
    after_help = "What a Waiver covers is neither enforced nor pruned, and shows as Waived.

Examples:
  muster waive --policy default-deny --cluster prod-1 --member shop --for 4h --reason 'INC-1234'
  muster waive --policy quota --for 7d --reason 'migration' --dry-run > waiver.yaml"
)]
pub struct Args {
    /// The policy to suspend
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    policy: String,
    /// Only on these clusters: names or globs [default: all]
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = NonEmpty::new())]
    clusters: Vec<String>,
    /// Only in these namespaces: names or globs [default: all]
    #[arg(long = "member", value_name = "NAMESPACE", value_delimiter = ',', value_parser = NonEmpty::new())]
    members: Vec<String>,
    /// Why. It is shown beside everything that is waived
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// How long it lasts
    #[arg(long = "for", default_value = "4h", value_name = "DURATION", value_parser = client::parse_duration)]
    lasts: Duration,
    /// When it ends, such as 2030-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "lasts")]
    until: Option<Timestamp>,
    /// The Waiver's name. One that has it already is replaced [default: the policy's and a suffix]
    #[arg(long)]
    name: Option<String>,
    /// Print the Waiver as YAML, and store nothing
    #[arg(long, conflicts_with = "format")]
    dry_run: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let expires = match args.until {
        Some(time) => time,
        None => (Timestamp::now() + args.lasts).round(Unit::Second)?,
    };
    ensure!(
        expires > Timestamp::now() && !args.lasts.is_zero(),
        "the waiver would have expired already"
    );
    let mut hub = args.hub.connect(global).await?;
    let Waived {
        namespace,
        document,
        paths,
    } = resolve(&mut hub, &args.policy, &args.clusters).await?;
    let name = args.name.unwrap_or_else(|| {
        let stem: String = document.chars().take(56).collect();
        format!(
            "{}-{:06x}",
            stem.trim_end_matches(['.', '-']),
            rand::random::<u32>() >> 8
        )
    });
    let waiver = json!({
        "apiVersion": "muster.dev/v1alpha1",
        "kind": "Waiver",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "policies": paths,
            "clusters": args.clusters,
            "namespaces": args.members,
            "reason": args.reason,
            "expires": expires,
        },
    });
    if args.dry_run {
        output::print(serde_saphyr::to_string(&waiver)?)?;
        return Ok(Exit::Fine);
    }
    let source = Source {
        name: "the waiver".into(),
        content: Some(Content::Text(waiver.to_string())),
    };
    let applied = hub
        .apply(ApplyRequest {
            sources: vec![source],
            ..Default::default()
        })
        .await?
        .into_inner();
    args.output.print(&Json(&applied), || {
        let stored = fleet::outcomes(&applied.documents);
        format!("{stored}It expires at {expires}. To end it sooner: muster delete waiver {name} -n {namespace}\n")
    })?;
    Ok(Exit::Fine)
}

/// One policy document, or some of its templates.
struct Waived {
    namespace: String,
    document: String,
    /// Policy ids without their namespace.
    paths: Vec<String>,
}

/// Asks the hub, so that a mistyped name is an error and not a waiver of nothing.
async fn resolve(hub: &mut Client, policy: &str, clusters: &[String]) -> anyhow::Result<Waived> {
    let mut matching = async |filter| {
        let request = StatusRequest {
            filter: Some(filter),
            view: View::Policies.into(),
            page_size: 1000,
            ..Default::default()
        };
        hub.status(request).await.map(tonic::Response::into_inner)
    };
    let named = clusters
        .iter()
        .filter(|name| !name.contains(['*', '?', '[']))
        .cloned()
        .collect_vec();
    if !named.is_empty() {
        matching(Filter {
            clusters: named,
            ..Default::default()
        })
        .await?;
    }
    let status = matching(Filter {
        policies: vec![policy.into()],
        ..Default::default()
    })
    .await?;
    let ids = status
        .policies
        .into_iter()
        .chain(status.unplaced)
        .map(|one| one.policy);
    narrow(policy, &ids.sorted().dedup().collect_vec())
}

fn narrow(asked: &str, ids: &[String]) -> anyhow::Result<Waived> {
    let documents = ids
        .iter()
        .map(|id| id.split('/').take(2).join("/"))
        .dedup()
        .collect_vec();
    let Some((namespace, document)) = documents
        .iter()
        .exactly_one()
        .ok()
        .and_then(|one| one.split_once('/'))
    else {
        bail!(
            "{asked:?} must name one policy, but matches: {}",
            documents.join(", ")
        );
    };
    let paths = if asked == document || asked == documents[0] {
        vec![document.to_owned()]
    } else {
        ids.iter()
            .map(|id| id[namespace.len() + 1..].to_owned())
            .collect()
    };
    Ok(Waived {
        namespace: namespace.into(),
        document: document.into(),
        paths,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiver_covers_what_was_named_and_no_more() {
        let ids = ["ops/base/deny".to_owned(), "ops/base/quota".to_owned()];
        assert_eq!(narrow("base", &ids).unwrap().paths, ["base"]);
        assert_eq!(narrow("deny", &ids[..1]).unwrap().paths, ["base/deny"]);
        assert!(narrow("deny", &["a/deny".into(), "b/deny".into()]).is_err());
    }
}
