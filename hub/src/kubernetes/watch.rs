//! Keeps the mirror up to date with one kind of custom resource.

use std::{pin::pin, sync::Arc};

use anyhow::{Context, ensure};
use futures::TryStreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    runtime::{watcher, watcher::Event},
};
use muster_policy::document::Kind;
use muster_proto::retry::Backoff;
use tracing::warn;

use super::{
    api, crds,
    mirror::{Installation, Mirror},
};

pub(super) async fn require_crds(client: &Client) -> anyhow::Result<()> {
    for kind in crds::kinds() {
        let installation = installation(client, kind).await.map_err(api::plain);
        ensure!(
            installation.context("cannot read the management cluster's CRDs")?
                == Installation::Present,
            "the management cluster lacks the CRD {}: run `muster crds | kubectl apply --server-side -f -`",
            crds::name(kind)
        );
    }
    Ok(())
}

/// Any failure starts over with a list, whose end is the only proof that nothing was missed.
pub(super) async fn follow(client: Client, kind: Kind, mirror: Arc<Mirror>) {
    let mut backoff = api::backoff();
    loop {
        let outcome = list_and_watch(&client, kind, &mirror, &mut backoff).await;
        if let Err(error) = outcome {
            let (code, error) = (api::code(&error), api::plain(error));
            let why = format!("cannot watch {}: {error:#}", crds::name(kind));
            if code != Some(410) {
                warn!("{why}");
            }
            mirror.interrupt(kind, (code == Some(403)).then_some(why));
        }
        tokio::time::sleep(backoff.next()).await;
    }
}

async fn list_and_watch(
    client: &Client,
    kind: Kind,
    mirror: &Mirror,
    backoff: &mut Backoff,
) -> kube::Result<()> {
    let check_installation = async || {
        let installation = installation(client, kind).await?;
        mirror.set_installation(kind, installation);
        Ok::<_, kube::Error>(installation)
    };
    let mut last_seen = check_installation().await?;
    if last_seen == Installation::Missing {
        warn!(
            "the CRD {} is gone; nothing is pruned on that account",
            crds::name(kind)
        );
        return Ok(());
    }
    let objects = api::within(client, &api::resource(kind), "");
    let mut events = pin!(watcher(objects, api::watch_config()).map_err(api::watch_cause));
    while let Some(event) = events.try_next().await? {
        let deletes = match &event {
            Event::Apply(object) | Event::InitApply(object) => {
                object.metadata.deletion_timestamp.is_some()
            }
            Event::Delete(_) | Event::InitDone => true,
            Event::Init => false,
        };
        // A watch can outlast the reinstalling of its CRD.
        if deletes || last_seen != Installation::Present {
            last_seen = check_installation().await?;
        }
        if matches!(event, Event::InitDone) {
            backoff.reset();
        }
        mirror.watched(kind, event);
    }
    Ok(())
}

async fn installation(client: &Client, kind: Kind) -> kube::Result<Installation> {
    let definitions = Api::<CustomResourceDefinition>::all(client.clone());
    Ok(
        match definitions.get_metadata_opt(&crds::name(kind)).await? {
            None => Installation::Missing,
            Some(definition) if definition.metadata.deletion_timestamp.is_some() => {
                Installation::BeingRemoved
            }
            Some(_) => Installation::Present,
        },
    )
}
