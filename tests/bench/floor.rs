//! The floor: the least that any program could do, as a process of its own like the other subjects.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::api::{ListParams, PartialObjectMeta, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use muster_tests::observer::api_for;
use muster_tests::{Value, baseline, metadata};

use crate::scenarios::changes::{ROTATED, pull_secret};
use crate::workload::{self, FIRST, REVISION};

/// Printed once the floor is waiting for events.
pub const READY: &str = "ready";
/// More gains nothing on a local server.
const BULK_IN_FLIGHT: usize = 8;
/// The agent's pause too: a create that beats the server's own namespace cache sleeps 50 ms.
const PAUSE: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Args {
    job: Job,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    /// Give every tenant, old and new, the five objects.
    Serve,
    /// The same for new tenants only.
    ServeNew,
    /// Undo changes to the ConfigMaps.
    Repair,
    /// When the source changes, write every copy of the pull secret.
    Rotate,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    muster_proto::tls::install_provider();
    let client = Client::try_default().await?;
    match args.job {
        Job::Serve => serve(&client, true).await,
        Job::ServeNew => serve(&client, false).await,
        Job::Repair => repair(&client).await,
        Job::Rotate => rotate(&client).await,
    }
}

/// Sends an object without decoding the answer.
async fn send(
    client: &Client,
    object: &Value,
    namespace: &str,
    replace: bool,
) -> anyhow::Result<()> {
    let collection = kube::core::Request::new(api_for(client, object, namespace).resource_url());
    let (params, body) = (PostParams::default(), serde_json::to_vec(object)?);
    let request = match replace {
        true => collection.replace(metadata(object, "name"), &params, body)?,
        false => collection.create(&params, body)?,
    };
    client.request_text(request).await?;
    Ok(())
}

async fn serve(client: &Client, old_ones_too: bool) -> anyhow::Result<()> {
    let objects = workload::objects(FIRST);
    let api = Api::<PartialObjectMeta<Namespace>>::all(client.clone());
    let mut events = watcher(api, watcher::Config::default().labels("tenant=true")).boxed();
    let mut known = HashSet::new();
    while let Some(event) = events.try_next().await? {
        match event {
            watcher::Event::InitApply(namespace) => drop(known.insert(namespace.name_any())),
            watcher::Event::InitDone => {
                if old_ones_too {
                    let all = known
                        .iter()
                        .flat_map(|name| objects.iter().map(move |object| Ok((name, object))));
                    let create = |(name, object): (&String, _)| {
                        let name = name.clone();
                        async move { send(client, object, &name, false).await }
                    };
                    stream::iter(all)
                        .try_for_each_concurrent(BULK_IN_FLIGHT, create)
                        .await?;
                }
                println!("{READY}");
            }
            watcher::Event::Apply(namespace) if known.insert(namespace.name_any()) => {
                tokio::time::sleep(PAUSE).await;
                let name = namespace.name_any();
                try_join_all(
                    objects
                        .iter()
                        .map(|object| send(client, object, &name, false)),
                )
                .await?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The workload's ConfigMap.
pub fn drifting_object() -> Value {
    let objects = workload::objects(FIRST);
    objects
        .into_iter()
        .find(|object| baseline::kind(object) == "ConfigMap")
        .expect("it has one")
}

async fn repair(client: &Client) -> anyhow::Result<()> {
    let fields = format!("metadata.name={}", metadata(&drifting_object(), "name"));
    let mut changes = watcher(
        Api::<ConfigMap>::all(client.clone()),
        watcher::Config::default().fields(&fields),
    )
    .inspect_ok(|event| {
        if matches!(event, watcher::Event::InitDone) {
            println!("{READY}");
        }
    })
    .applied_objects()
    .boxed();
    while let Some(mut object) = changes.try_next().await? {
        if object
            .labels_mut()
            .insert(REVISION.into(), FIRST.into())
            .as_deref()
            != Some(FIRST)
        {
            let api = Api::<ConfigMap>::namespaced(
                client.clone(),
                &object.namespace().unwrap_or_default(),
            );
            api.replace(&object.name_any(), &PostParams::default(), &object)
                .await?;
        }
    }
    Ok(())
}

async fn rotate(client: &Client) -> anyhow::Result<()> {
    let api = Api::<PartialObjectMeta<Namespace>>::all(client.clone());
    let tenants = api
        .list(&ListParams::default().labels("tenant=true"))
        .await?;
    let sources = Api::<PartialObjectMeta<Secret>>::namespaced(client.clone(), "default");
    let mut events = watcher(sources, watcher::Config::default()).boxed();
    while let Some(event) = events.try_next().await? {
        match event {
            watcher::Event::InitDone => println!("{READY}"),
            watcher::Event::Apply(_) => {
                let secret = &pull_secret(ROTATED[1]);
                let names = stream::iter(&tenants).map(|tenant| Ok(tenant.name_any()));
                let replace = |name: String| async move { send(client, secret, &name, true).await };
                names
                    .try_for_each_concurrent(BULK_IN_FLIGHT, replace)
                    .await?;
            }
            _ => {}
        }
    }
    Ok(())
}
