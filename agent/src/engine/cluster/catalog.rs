//! Which kinds the target serves.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use kube::core::discovery::v2::APIGroupDiscovery;
use muster_policy::eval::{GroupKind, Resource};

use super::{Blind, Sight};

/// How many refreshes a missing kind is remembered for when only a plan asked about it.
const PROOF_LASTS: u64 = 8;

/// A kind as a policy names it: the API version, then the kind.
pub type KindName = (String, String);

/// One answer from discovery.
#[derive(Default)]
pub struct Served {
    /// By API version and kind.
    resources: HashMap<String, HashMap<String, Arc<Resource>>>,
    /// Each group's API versions, the preferred one first.
    versions: HashMap<String, Vec<String>>,
    /// API versions whose server does not answer. Their kinds are unknown, not missing.
    stale: BTreeSet<String>,
}

impl Served {
    pub fn new(groups: impl IntoIterator<Item = APIGroupDiscovery>) -> Self {
        let mut served = Self::default();
        for discovered in groups {
            let group = discovered.metadata.and_then(|metadata| metadata.name);
            let group = group.unwrap_or_default();
            for offered in discovered.versions {
                let version = offered.version.unwrap_or_default();
                let api_version = kube::core::GroupVersion::gv(&group, &version).api_version();
                if offered.freshness.as_deref() == Some("Stale") {
                    served.stale.insert(api_version.clone());
                }
                let resources = offered.resources.into_iter().filter_map(|resource| {
                    Some(Resource {
                        group: group.clone(),
                        version: version.clone(),
                        kind: resource.response_kind?.kind?,
                        plural: resource.resource?,
                        namespaced: resource.scope.as_deref() == Some("Namespaced"),
                        watchable: resource.verbs.iter().any(|verb| verb == "watch"),
                    })
                    // An entry without verbs only carries subresources.
                    .filter(|_| !resource.verbs.is_empty())
                });
                let kinds = served.resources.entry(api_version.clone()).or_default();
                for resource in resources {
                    kinds
                        .entry(resource.kind.clone())
                        .or_insert(resource.into());
                }
                let versions = served.versions.entry(group.clone()).or_default();
                versions.push(api_version);
            }
        }
        served
    }

    fn find(&self, api_version: &str, kind: &str) -> Sight<Arc<Resource>> {
        if self.stale.contains(api_version) {
            let why = format!("the API {api_version} is not available");
            return Err(Blind::Failed(why.into()));
        }
        let kinds = self.resources.get(api_version);
        Ok(kinds.and_then(|kinds| kinds.get(kind)).cloned())
    }
}

#[derive(Default)]
pub struct Catalog {
    served: Option<Served>,
    /// Why the last refresh failed.
    failure: Option<Arc<str>>,
    /// Counts refreshes as they start and as they end.
    started: u64,
    finished: u64,
    /// Kinds that were not found, each with the first refresh that can prove it missing.
    missed: BTreeMap<KindName, u64>,
    /// Pruning has met a group that does not answer.
    pruning_waits: bool,
}

impl Catalog {
    /// A kind is absent only if discovery said so after it was first asked for.
    pub fn ask(&mut self, api_version: &str, kind: &str) -> Sight<Arc<Resource>> {
        let found = self.peek(api_version, kind);
        if matches!(found, Ok(Some(_))) || self.served.is_none() {
            return found;
        }
        let name = (api_version.to_owned(), kind.to_owned());
        let proof = *self.missed.entry(name).or_insert(self.started + 1);
        match &self.failure {
            _ if self.finished < proof => Err(Blind::Loading),
            Some(why) => Err(Blind::Failed(why.clone())),
            None => found,
        }
    }

    /// What the last refresh said, without asking for another.
    pub fn peek(&self, api_version: &str, kind: &str) -> Sight<Arc<Resource>> {
        self.served()?.find(api_version, kind)
    }

    /// The kind in its preferred version.
    pub fn any_version(&mut self, kind: &GroupKind) -> Sight<Arc<Resource>> {
        let sight = self.preferred(kind);
        self.pruning_waits |= matches!(sight, Err(Blind::Failed(_)));
        sight
    }

    fn preferred(&self, kind: &GroupKind) -> Sight<Arc<Resource>> {
        let served = self.served()?;
        let versions = served.versions.get(&kind.group).into_iter().flatten();
        let mut sights = versions.map(|version| served.find(version, &kind.kind));
        let found = sights.clone().find(|sight| matches!(sight, Ok(Some(_))));
        found
            .or_else(|| sights.find(Result::is_err))
            .unwrap_or(Ok(None))
    }

    pub fn start_refresh(&mut self) {
        self.started += 1;
    }

    /// Gives those of the kinds `in_use` for which the answer has changed.
    pub fn finish_refresh(
        &mut self,
        outcome: Result<Served, String>,
        in_use: BTreeSet<KindName>,
    ) -> BTreeSet<KindName> {
        let before: Vec<_> = in_use.iter().map(|(v, k)| self.ask(v, k)).collect();
        self.finished = self.started;
        self.failure = outcome.as_ref().err().map(|why| why.as_str().into());
        if let Ok(served) = outcome {
            self.served = Some(served);
        }
        let missed = std::mem::take(&mut self.missed).into_iter();
        self.missed = missed
            .filter(|(name, proof)| in_use.contains(name) || proof + PROOF_LASTS > self.finished)
            .filter(|((version, kind), _)| !matches!(self.peek(version, kind), Ok(Some(_))))
            .collect();
        let changed = in_use.into_iter().zip(before);
        let changed =
            changed.filter(|((version, kind), before)| self.ask(version, kind) != *before);
        changed.map(|(name, _)| name).collect()
    }

    /// Whether a kind was missed that no refresh, ended or under way, can vouch for.
    pub fn awaits_refresh(&self) -> bool {
        self.missed.values().any(|proof| *proof > self.started)
    }

    /// Whether something is missing or broken, so that it is worth looking again soon.
    pub fn is_lacking(&self) -> bool {
        let is_broken = self
            .served
            .as_ref()
            .is_some_and(|served| !served.stale.is_empty());
        self.failure.is_some() || !self.missed.is_empty() || self.pruning_waits && is_broken
    }

    fn served(&self) -> Result<&Served, Blind> {
        let blind = || self.failure.clone().map_or(Blind::Loading, Blind::Failed);
        self.served.as_ref().ok_or_else(blind)
    }
}
