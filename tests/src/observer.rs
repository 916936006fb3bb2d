//! Notes when objects reach namespaces, from watches, so that timings need no polling.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, TypeMeta};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;
use tokio::task::JoinSet;

use crate::{ControlPlane, metadata};

const POLL: Duration = Duration::from_millis(20);
/// Only a run that has stalled waits this long for one namespace.
const STALLED: Duration = Duration::from_secs(300);

/// Tells one version of an object from another.
pub type Marker = fn(&DynamicObject) -> Option<&str>;

/// By namespace, then by object: its marker, and when that was first seen.
type Sightings = HashMap<String, HashMap<usize, (Option<String>, Instant)>>;

pub struct Observer {
    sightings: Arc<Mutex<Sightings>>,
    objects: usize,
    _watches: JoinSet<()>,
}

/// The API of an object's kind, in one namespace or, if that is empty, in all.
pub fn api_for(client: &kube::Client, object: &Value, namespace: &str) -> kube::Api<DynamicObject> {
    let types: TypeMeta = serde_json::from_value(object.clone()).expect("an apiVersion and a kind");
    let resource =
        ApiResource::from_gvk(&GroupVersionKind::try_from(types).expect("a valid apiVersion"));
    match namespace {
        "" => kube::Api::all_with(client.clone(), &resource),
        _ => kube::Api::namespaced_with(client.clone(), namespace, &resource),
    }
}

impl Observer {
    /// Watches every namespace for objects of these kinds and names. Returns once it has listed them.
    pub async fn start(plane: &ControlPlane, objects: &[Value], marker: Marker) -> Self {
        let sightings = Arc::<Mutex<Sightings>>::default();
        let mut watches = JoinSet::new();
        for (index, object) in objects.iter().enumerate() {
            let config = watcher::Config::default()
                .fields(&format!("metadata.name={}", metadata(object, "name")));
            let mut events = watcher(api_for(&plane.client(), object, ""), config)
                .default_backoff()
                .boxed();
            let (listed, has_listed) = tokio::sync::oneshot::channel();
            let (sightings, mut listed) = (sightings.clone(), Some(listed));
            watches.spawn(async move {
                while let Some(event) = events.next().await {
                    match event {
                        Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => {
                            note(
                                &mut sightings.lock().expect("not poisoned"),
                                index,
                                &object,
                                marker,
                            );
                        }
                        Ok(watcher::Event::InitDone) => {
                            _ = listed.take().map(|listed| listed.send(()));
                        }
                        _ => {}
                    }
                }
            });
            crate::patiently("a list", has_listed)
                .await
                .expect("the watch runs");
        }
        Self {
            sightings,
            objects: objects.len(),
            _watches: watches,
        }
    }

    /// When the last of the objects got `marker` in `namespace`, if all have it.
    pub fn reached(&self, namespace: &str, marker: Option<&str>) -> Option<Instant> {
        let sightings = self.sightings.lock().expect("not poisoned");
        let seen = sightings.get(namespace)?;
        let complete =
            seen.len() == self.objects && seen.values().all(|(seen, _)| seen.as_deref() == marker);
        seen.values().map(|(_, at)| *at).max().filter(|_| complete)
    }

    /// The time from `since` until the last of the objects got `marker` in the last of the namespaces.
    pub async fn time_until(
        &self,
        namespaces: &[impl AsRef<str>],
        marker: Option<&str>,
        since: Instant,
    ) -> Duration {
        let mut last = since;
        for namespace in namespaces.iter().map(AsRef::as_ref) {
            let waiting = Instant::now();
            last = last.max(loop {
                if let Some(at) = self.reached(namespace, marker).filter(|at| *at > since) {
                    break at;
                }
                assert!(
                    waiting.elapsed() < STALLED,
                    "the objects did not reach {namespace}"
                );
                tokio::time::sleep(POLL).await;
            });
        }
        last - since
    }
}

fn note(sightings: &mut Sightings, index: usize, object: &DynamicObject, marker: Marker) {
    let seen = sightings
        .entry(object.metadata.namespace.clone().unwrap_or_default())
        .or_default();
    let marker = marker(object).map(String::from);
    if seen.get(&index).is_none_or(|(before, _)| *before != marker) {
        seen.insert(index, (marker, Instant::now()));
    }
}
