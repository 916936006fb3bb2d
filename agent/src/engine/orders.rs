//! The hub's items, decoded once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use muster_policy::{
    eval::{Claim, CompiledPolicy, Finding, GroupKind, Prune, Target, Unit},
    roll::Roll,
    waiver::Waiver,
};
use muster_proto::{
    keys::{self, Key},
    v1::{self, item::Content},
};

use super::{
    cluster::{
        Blind,
        object::{Name, ObjectId},
    },
    pruning::mark::Mark,
    selection::Selection,
};

/// What the hub says about one policy.
#[derive(Default)]
pub struct Terms {
    pub hash: String,
    /// The last good version. A withdrawn policy has none.
    pub spec: Option<Arc<CompiledPolicy>>,
    document: bytes::Bytes,
    /// Why the newest version cannot run, and the verdict that goes with that.
    pub problem: Option<(v1::State, String)>,
    /// Whatever its newest version declares, it writes nothing: it informs, or we do not run its kind.
    pub is_harmless: bool,
    /// What hub templates read by name and did not find.
    missing: Vec<String>,
    pub dependencies: Vec<v1::Dependency>,
    pub ignore_pending: bool,
    pub withdrawal: Option<v1::Withdrawal>,
}

impl Terms {
    fn assigned(assignment: &v1::Assignment, before: Option<&Self>) -> Self {
        let mut terms = Self {
            dependencies: assignment.dependencies.clone(),
            ignore_pending: assignment.ignore_pending,
            is_harmless: assignment.unsupported || assignment.informs,
            missing: assignment.missing.clone(),
            ..Self::default()
        };
        if !assignment.problem.is_empty() {
            let state = assignment.problem_state().max(v1::State::Unknown);
            terms.problem = Some((state, assignment.problem.clone()));
        }
        if let Some(before) = before {
            terms.spec.clone_from(&before.spec);
            terms.document.clone_from(&before.document);
        }
        let document = match assignment.informs {
            true => informing(&assignment.document).unwrap_or_default(),
            false => assignment.document.clone(),
        };
        if !document.is_empty() && document != terms.document {
            match CompiledPolicy::from_json(&document) {
                Ok(spec) => {
                    terms.spec = Some(spec.into());
                    terms.document = document;
                }
                Err(error) => {
                    let why = format!("the policy is not valid: {error}");
                    terms.problem = Some((v1::State::NonCompliant, why));
                }
            }
        }
        terms
    }

    /// Something that hub templates miss now, and did not miss `before`.
    pub fn newly_missing(&self, before: &Self) -> Option<&String> {
        let mut missing = self.missing.iter();
        missing.find(|object| !before.missing.contains(object))
    }

    /// What it deletes once it no longer wants it.
    pub fn prune(&self) -> Prune {
        match (&self.withdrawal, &self.spec) {
            (Some(withdrawal), _) if withdrawal.adopted_too => Prune::All,
            (Some(_), _) => Prune::IfCreated,
            (None, Some(spec)) if spec.enforces() => spec.prune(),
            (None, _) => Prune::None,
        }
    }

    /// A verdict on the whole policy that stands in for those on its objects.
    pub fn ruling(
        &self,
        unmet: Option<&str>,
        selection: Option<&Selection>,
    ) -> Option<(v1::State, String)> {
        // A wait that counts as compliant must not hide a problem.
        if let Some(unmet) = unmet.filter(|_| !self.ignore_pending || self.problem.is_none()) {
            let state = match self.ignore_pending {
                true => v1::State::Compliant,
                false => v1::State::Pending,
            };
            return Some((state, format!("waiting for {unmet}")));
        }
        self.problem.clone().or_else(|| match &selection?.blind {
            Some(Blind::Failed(why)) => Some((v1::State::Unknown, why.to_string())),
            _ => None,
        })
    }

    pub fn prunes(&self) -> bool {
        self.prune() != Prune::None
    }
}

/// The same policy, set to inform.
fn informing(document: &[u8]) -> Option<bytes::Bytes> {
    let mut policy: serde_json::Value = serde_json::from_slice(document).ok()?;
    let spec = policy.get_mut("spec")?.as_object_mut()?;
    spec.insert("remediationAction".into(), "inform".into());
    Some(policy.to_string().into())
}

#[derive(Clone, Default)]
pub struct Orders {
    hashes: BTreeMap<String, String>,
    pub policies: BTreeMap<Name, Arc<Terms>>,
    pub rolls: BTreeMap<String, Arc<Roll>>,
    pub waivers: BTreeMap<String, Arc<Waiver>>,
    pub releases: BTreeMap<String, v1::Release>,
}

/// The ids of what an update changed or removed.
#[derive(Default)]
pub struct Changes {
    pub policies: BTreeSet<Name>,
    pub rolls: BTreeSet<String>,
    /// Both the old and the new version of each.
    pub waivers: Vec<Arc<Waiver>>,
    pub releases: BTreeSet<Name>,
}

impl Orders {
    /// Makes these the only items.
    pub fn replace(&mut self, items: &BTreeMap<String, v1::Item>) -> Changes {
        let gone = self.hashes.keys().filter(|key| !items.contains_key(*key));
        let gone: Vec<String> = gone.cloned().collect();
        self.update(items.values(), &gone)
    }

    pub fn update<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a v1::Item>,
        removed: &[String],
    ) -> Changes {
        let mut changes = Changes::default();
        for key in removed {
            self.hashes.remove(key);
            self.set(key, None, &mut changes);
        }
        for item in items {
            if self.hashes.get(&item.key) != Some(&item.hash) {
                self.hashes.insert(item.key.clone(), item.hash.clone());
                self.set(&item.key, Some(item), &mut changes);
            }
        }
        changes
    }

    /// `DeleteAll` takes what it declares, unless a policy that is still here owns it.
    pub fn adopts(&self, policy: &str, target: &Target, owner: Option<&Mark>) -> bool {
        target.claim == Claim::Declared
            && self
                .policies
                .get(policy)
                .is_some_and(|terms| terms.prune() == Prune::All)
            && owner.is_none_or(|mark| !self.policies.contains_key(&mark.policy))
    }

    /// The kinds that a policy declares, and those that the hub remembers it using.
    pub fn kinds_of(&self, policy: &str) -> BTreeSet<GroupKind> {
        let terms = self.policies.get(policy);
        let withdrawal = terms.and_then(|terms| terms.withdrawal.as_ref());
        let remembered = (withdrawal.map(|withdrawal| &withdrawal.kinds).into_iter())
            .chain(self.releases.get(policy).map(|release| &release.kinds))
            .flatten()
            .cloned()
            .map(|v1::GroupKind { group, kind }| GroupKind { group, kind });
        let declared = terms.and_then(|terms| terms.spec.as_ref()?.declared_kinds());
        remembered.chain(declared.into_iter().flatten()).collect()
    }

    /// The waivers that cover a policy now.
    pub fn waivers_for(&self, policy: &str) -> Waivers {
        let now = Timestamp::now();
        let live = self
            .waivers
            .values()
            .filter(|waiver| waiver.expires() > now);
        Waivers(live.filter(|w| w.covers_policy(policy)).cloned().collect())
    }

    fn set(&mut self, key: &str, item: Option<&v1::Item>, changes: &mut Changes) {
        let content = item.and_then(|item| item.content.as_ref());
        let unreadable = |error: &dyn std::fmt::Display| {
            tracing::error!(key, %error, "the hub sent an item that this agent cannot read");
        };
        match keys::parse(key) {
            Some(Key::Policy(id)) => {
                let before = self.policies.remove(id);
                let terms = match content {
                    Some(Content::Assignment(new)) => Some(Terms::assigned(new, before.as_deref())),
                    Some(Content::Withdrawal(withdrawal)) => Some(Terms {
                        withdrawal: Some(withdrawal.clone()),
                        ..Terms::default()
                    }),
                    _ => None,
                };
                let id = Name::from(id);
                if let Some((terms, item)) = terms.zip(item) {
                    let hash = item.hash.clone();
                    let terms = Terms { hash, ..terms };
                    self.policies.insert(id.clone(), terms.into());
                }
                changes.policies.insert(id);
            }
            Some(Key::Roll(id)) => {
                self.rolls.remove(id);
                if let Some(Content::Roll(json)) = content {
                    let roll = Roll::from_json(json).inspect_err(|error| unreadable(error));
                    self.rolls.extend(roll.map(|roll| (id.into(), roll.into())));
                }
                changes.rolls.insert(id.into());
            }
            Some(Key::Waiver(id)) => {
                changes.waivers.extend(self.waivers.remove(id));
                if let Some(Content::Waiver(json)) = content {
                    let waiver = Waiver::from_json(json).inspect_err(|error| unreadable(error));
                    self.waivers
                        .extend(waiver.map(|new| (id.into(), new.into())));
                    changes.waivers.extend(self.waivers.get(id).cloned());
                }
            }
            Some(Key::Release(id)) => {
                self.releases.remove(id);
                if let Some(Content::Release(release)) = content {
                    self.releases.insert(id.into(), release.clone());
                }
                changes.releases.insert(id.into());
            }
            None => unreadable(&"unknown kind of item"),
        }
    }
}

/// The waivers of one policy.
#[derive(Default)]
pub struct Waivers(Vec<Arc<Waiver>>);

impl Waivers {
    /// The finding for a target that is waived.
    pub fn waive(&self, target: &Target) -> Option<Finding> {
        let excuse = self.excuse(ObjectId::of(target).home())?;
        Some(target.unknown(String::new()).waive(&excuse))
    }

    pub fn applied_to(&self, unit: &Unit, findings: &[Finding]) -> impl Iterator<Item = Finding> {
        findings.iter().map(move |finding| {
            let excuse = self.excuse(match unit {
                Unit::Namespace(name) => name,
                Unit::Policy => finding.namespace(),
            });
            excuse.map_or_else(|| finding.clone(), |excuse| finding.waive(&excuse))
        })
    }

    /// Says why the namespace is waived, if it is.
    pub fn excuse(&self, namespace: &str) -> Option<String> {
        let waiver = self.0.iter().find(|w| w.covers_namespace(namespace))?;
        let (name, expires, reason) = (waiver.name(), waiver.expires(), waiver.reason());
        Some(format!("waiver {name} until {expires}: {reason}"))
    }
}
