//! What hub templates read from the management cluster. Each read starts a watch of just that.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::TryStreamExt;
use kube::{
    Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject},
    core::{GroupVersion, discovery::Scope},
    discovery,
    error::DiscoveryError,
    runtime::{watcher, watcher::Event},
};
use muster_policy::{
    document::{DocumentId, Kind, LAST_APPLIED},
    selector::{LabelSelector, names},
};
use muster_proto::retry::Backoff;
use muster_template::{Host, HostError};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{runtime::Handle, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    api,
    mirror::{Mirror, version},
    records,
};
use crate::store::Change;

/// Each watch is a connection. Further names of one kind in one namespace share a watch of all.
const MAX_WATCHED_NAMES: usize = 64;
/// A watch ends when its last change made no template read it again for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
/// How long a write waits for the watches to show it, and how often it looks.
const CATCH_UP: Duration = Duration::from_secs(2);
const CATCH_UP_POLL: Duration = Duration::from_millis(5);

pub(super) struct Lookups {
    config: Config,
    mirror: Arc<Mirror>,
    /// Templates may be rendered on any thread.
    runtime: Handle,
    stop: CancellationToken,
    watches: Mutex<HashMap<Collection, HashMap<Filter, Watch>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Collection {
    /// The user to impersonate, if not the hub's own.
    user: Option<String>,
    api_version: String,
    kind: String,
    namespace: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Filter {
    Name(String),
    Labels(LabelSelector),
}

/// By namespace and name.
type Objects = BTreeMap<(String, String), Value>;

struct Watch {
    objects: Result<Objects, HostError>,
    unread_since: Option<Instant>,
}

/// Reads as one user.
pub(super) struct Reader {
    lookups: Arc<Lookups>,
    user: Option<String>,
}

impl Host for Reader {
    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError> {
        // No object has such a name, and it would be read as part of the field selector.
        if name.contains([',', '=', '\\', '/']) {
            return Ok(None);
        }
        self.lookups.read(
            self.collection(api_version, kind, namespace),
            Filter::Name(name.into()),
            |objects| {
                let find = |namespace: &str| objects.get(&(namespace.into(), name.into()));
                find(namespace).or_else(|| find("")).cloned()
            },
        )
    }

    fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let labels = label_selector
            .parse()
            .map_err(|why| HostError::Refused(format!("{why}")))?;
        let collection = self.collection(api_version, kind, namespace);
        self.lookups
            .read(collection, Filter::Labels(labels), |objects| {
                objects.values().cloned().collect()
            })
    }
}

impl Reader {
    fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> Collection {
        Collection {
            user: self.user.clone(),
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
        }
    }
}

impl Lookups {
    pub fn new(config: Config, mirror: Arc<Mirror>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            config,
            mirror,
            runtime: Handle::current(),
            stop,
            watches: Mutex::default(),
        })
    }

    pub fn reader(self: &Arc<Self>, namespace: &str, service_account: Option<&str>) -> Reader {
        let user = service_account.map(|name| format!("system:serviceaccount:{namespace}:{name}"));
        Reader {
            lookups: self.clone(),
            user,
        }
    }

    /// Waits until the watches have announced our own write of an object, or its deletion.
    /// Putting it into them instead could overwrite a later version.
    pub async fn catch_up(&self, id: &DocumentId, written: Option<&DynamicObject>) {
        let deadline = Instant::now() + CATCH_UP;
        while self.trails(id, written) && Instant::now() < deadline {
            tokio::time::sleep(CATCH_UP_POLL).await;
        }
    }

    fn trails(&self, id: &DocumentId, written: Option<&DynamicObject>) -> bool {
        let key = (id.namespace.clone(), id.name.clone());
        let is_stale = |filter: &Filter, objects: &Objects| match objects.get(&key) {
            Some(held) => written.is_none_or(|written| {
                let held = held["metadata"]["resourceVersion"].as_str();
                held.and_then(|held| held.parse().ok()) < Some(version(written))
            }),
            None => written.is_some_and(|written| match filter {
                Filter::Name(name) => *name == id.name,
                Filter::Labels(selector) => selector.matches(written.labels()),
            }),
        };
        let all = self.watches.lock();
        all.iter()
            .filter(|(collection, _)| {
                collection.kind == id.kind.as_str()
                    && (collection.namespace.is_empty() || collection.namespace == id.namespace)
            })
            .flat_map(|(_, watches)| watches)
            .any(|(filter, watch)| {
                watch
                    .objects
                    .as_ref()
                    .is_ok_and(|objects| is_stale(filter, objects))
            })
    }

    fn read<T>(
        self: &Arc<Self>,
        collection: Collection,
        mut filter: Filter,
        pick: impl FnOnce(&Objects) -> T,
    ) -> Result<T, HostError> {
        if !collection.namespace.is_empty() {
            names::check_dns_label(&collection.namespace)
                .map_err(|why| HostError::Refused(why.to_string()))?;
        }
        let mut all = self.watches.lock();
        let watches = all.entry(collection.clone()).or_default();
        if matches!(filter, Filter::Name(_))
            && watches.len() >= MAX_WATCHED_NAMES
            && !watches.contains_key(&filter)
        {
            filter = Filter::Labels(LabelSelector::default());
        }
        let watch = watches.entry(filter).or_insert_with_key(|filter| {
            let why = format!(
                "the hub is reading {} from the management cluster",
                collection.kind
            );
            let follow = self.clone().follow(collection, filter.clone());
            self.runtime
                .spawn(self.stop.clone().run_until_cancelled_owned(follow));
            Watch {
                objects: Err(HostError::Unknown(why)),
                unread_since: None,
            }
        });
        watch.unread_since = None;
        watch.objects.as_ref().map(pick).map_err(HostError::clone)
    }

    async fn follow(self: Arc<Self>, collection: Collection, filter: Filter) {
        let mut backoff = api::backoff();
        while let Err(error) = self.watch(&collection, &filter, &mut backoff).await {
            let lasting = matches!(api::code(&error), Some(400 | 403 | 404 | 405))
                || matches!(error, kube::Error::Discovery(_));
            let why = format!(
                "cannot read {} on the management cluster: {:#}",
                collection.kind,
                api::plain(error)
            );
            let error = if lasting {
                HostError::Refused(why)
            } else {
                HostError::Unknown(why)
            };
            // A passing failure is not announced, so what was rendered before stays as it is.
            let wanted = self.update(&collection, &filter, |objects| {
                let is_news = lasting && objects.as_ref().err() != Some(&error);
                *objects = Err(error);
                is_news.then(String::new)
            });
            if !wanted {
                return;
            }
            tokio::time::sleep(backoff.next()).await;
        }
    }

    /// Returns once nobody wants it.
    async fn watch(
        &self,
        collection: &Collection,
        filter: &Filter,
        backoff: &mut Backoff,
    ) -> kube::Result<()> {
        let mut config = self.config.clone();
        if collection.user.is_some() {
            config.auth_info.impersonate.clone_from(&collection.user);
            config.auth_info.impersonate_groups = None;
        }
        let client = Client::try_from(config)?;
        let (resource, namespaced) = discover(&client, collection).await?;
        let objects = api::within(
            &client,
            &resource,
            if namespaced {
                &collection.namespace
            } else {
                ""
            },
        );
        let config = match filter {
            Filter::Name(name) => api::watch_config().fields(&format!("metadata.name={name}")),
            Filter::Labels(labels) => api::watch_config().labels(&labels.to_string()),
        };
        let mut events = pin!(watcher(objects, config).map_err(api::watch_cause));
        let mut listed = Objects::new();
        while let Some(event) = events.try_next().await? {
            let wanted = match event {
                Event::Init => continue,
                Event::InitApply(object) => {
                    listed.extend(entry(&resource, object));
                    continue;
                }
                Event::InitDone => {
                    backoff.reset();
                    self.update(collection, filter, |objects| {
                        *objects = Ok(std::mem::take(&mut listed));
                        Some(String::new())
                    })
                }
                Event::Apply(object) => self.update(collection, filter, |objects| {
                    let (key, value) = entry(&resource, object)?;
                    objects.as_mut().ok()?.insert(key.clone(), value);
                    Some(key.1)
                }),
                Event::Delete(object) => self.update(collection, filter, |objects| {
                    let (key, _) = entry(&resource, object)?;
                    objects.as_mut().ok()?.remove(&key).map(|_| key.1)
                }),
            };
            if !wanted {
                break;
            }
        }
        Ok(())
    }

    /// `edit` returns the name of what changed, empty for anything. This returns whether the watch is still wanted.
    fn update(
        &self,
        collection: &Collection,
        filter: &Filter,
        edit: impl FnOnce(&mut Result<Objects, HostError>) -> Option<String>,
    ) -> bool {
        let mut all = self.watches.lock();
        let watches = all.entry(collection.clone()).or_default();
        let Some(watch) = watches.get_mut(filter) else {
            return false;
        };
        let abandoned = watch
            .unread_since
            .is_some_and(|since| since.elapsed() > ABANDONED_AFTER);
        let changed = if abandoned {
            Some(String::new())
        } else {
            edit(&mut watch.objects)
        };
        if let Some(name) = changed {
            watch.unread_since.get_or_insert_with(Instant::now);
            let name = match filter {
                Filter::Name(name) => name.clone(),
                Filter::Labels(_) => name,
            };
            self.mirror.announce(Change::Looked {
                kind: collection.kind.clone(),
                namespace: collection.namespace.clone(),
                name,
            });
        }
        if abandoned {
            watches.remove(filter);
        }
        !abandoned
    }
}

/// The resource, and whether it is namespaced.
async fn discover(client: &Client, collection: &Collection) -> kube::Result<(ApiResource, bool)> {
    let is_named = |kind: &Kind| {
        kind.as_str() == collection.kind && kind.api_version() == collection.api_version
    };
    if let Some(kind) = Kind::ALL.into_iter().find(is_named) {
        return Ok((api::resource(kind), kind.namespaced()));
    }
    let is_word = |part: &str| names::check_dns_subdomain(part).is_ok();
    let version = collection
        .api_version
        .parse::<GroupVersion>()
        .ok()
        .filter(|_| collection.api_version.splitn(2, '/').all(is_word));
    let version = version.ok_or_else(|| {
        kube::Error::Discovery(DiscoveryError::InvalidGroupVersion(
            collection.api_version.clone(),
        ))
    })?;
    let (resource, capabilities) =
        discovery::pinned_kind(client, &version.with_kind(&collection.kind)).await?;
    Ok((resource, capabilities.scope == Scope::Namespaced))
}

/// `None` for the hub's own state, which no template may read.
fn entry(resource: &ApiResource, mut object: DynamicObject) -> Option<((String, String), Value)> {
    let key = (object.namespace().unwrap_or_default(), object.name_any());
    if resource.kind == Kind::Secret.as_str() && records::is_reserved(&key.1) {
        return None;
    }
    object.metadata.managed_fields = None;
    if let Some(annotations) = &mut object.metadata.annotations {
        annotations.remove(LAST_APPLIED);
    }
    let mut value = serde_json::to_value(object).ok()?;
    value["apiVersion"] = resource.api_version.as_str().into();
    value["kind"] = resource.kind.as_str().into();
    Some((key, value))
}
