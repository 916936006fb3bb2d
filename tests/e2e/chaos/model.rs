//! What the fleet should hold, worked out without any of muster's code.

use std::collections::{BTreeMap, BTreeSet};

use muster_tests::{Value, config_map, json};

pub const LABELS: [&str; 2] = ["red", "blue"];
pub const OBJECTS: [&str; 3] = ["one", "two", "three"];
pub const POLICIES: [&str; 4] = ["a", "b", "c", "d"];
pub const NAMESPACES: [&str; 6] = ["n0", "n1", "n2", "n3", "n4", "n5"];
pub const ROLL: &str = "members";

pub type Labels = BTreeSet<&'static str>;

#[derive(Clone, Debug, Default)]
pub struct Roll {
    pub members: Vec<&'static str>,
    pub label: Option<&'static str>,
}

impl Roll {
    pub fn document(&self) -> Value {
        let selectors: Vec<_> = self
            .label
            .iter()
            .map(|label| json!({"matchLabels": {*label: "yes"}}))
            .collect();
        muster_tests::roll(
            ROLL,
            json!({"members": self.members, "memberSelectors": selectors}),
        )
    }

    fn contains(&self, namespace: &str, labels: &Labels) -> bool {
        self.members.contains(&namespace) || self.label.is_some_and(|label| labels.contains(label))
    }
}

/// Keeps one key, named after the policy, in one ConfigMap. So policies share objects and never fight.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The label that it selects, or else it uses the roll.
    pub label: Option<&'static str>,
    pub object: &'static str,
    pub value: String,
}

impl Policy {
    pub fn document(&self, name: &str) -> Value {
        let selector = match self.label {
            Some(label) => json!({"matchLabels": {label: "yes"}}),
            None => json!({"memberRoll": ROLL}),
        };
        let spec = json!({"namespaceSelector": selector, "pruneObjectBehavior": "DeleteIfCreated"});
        muster_tests::policy(
            name,
            spec,
            config_map(self.object, json!({name: self.value})),
        )
    }

    fn selects(&self, roll: &Roll, namespace: &str, labels: &Labels) -> bool {
        self.label.map_or_else(
            || roll.contains(namespace, labels),
            |label| labels.contains(label),
        )
    }
}

/// A value, and every value that it has had since the fleet last converged.
#[derive(Debug)]
pub struct History<T>(Vec<T>);

impl<T: Default> Default for History<T> {
    fn default() -> Self {
        Self(vec![T::default()])
    }
}

impl<T: Clone> History<T> {
    pub fn now(&self) -> &T {
        self.0.last().expect("never empty")
    }

    pub fn change(&mut self, edit: impl FnOnce(&mut T)) {
        let mut next = self.now().clone();
        edit(&mut next);
        self.0.push(next);
    }

    fn forget_past(&mut self) {
        self.0.drain(..self.0.len() - 1);
    }
}

#[derive(Debug, Default)]
pub struct Namespace {
    /// `None` while it does not exist.
    pub labels: History<Option<Labels>>,
    /// The UIDs of the ConfigMaps that a tenant made.
    pub foreign: BTreeMap<&'static str, String>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub policies: History<BTreeMap<&'static str, Policy>>,
    /// A missing roll is unknown, so what its last version wanted must stay.
    pub roll: History<Roll>,
    pub roll_is_missing: bool,
    /// By the cluster's index and the name.
    pub namespaces: BTreeMap<(usize, &'static str), Namespace>,
}

impl Model {
    /// The data that each ConfigMap of a namespace must have now.
    pub fn wanted(
        &self,
        cluster: usize,
        namespace: &'static str,
    ) -> BTreeMap<&str, BTreeMap<&str, &str>> {
        let mut wanted = BTreeMap::<_, BTreeMap<_, _>>::new();
        if let Some(labels) = self.namespaces[&(cluster, namespace)].labels.now() {
            for (name, policy) in self.policies.now() {
                if policy.selects(self.roll.now(), namespace, labels) {
                    wanted
                        .entry(policy.object)
                        .or_default()
                        .insert(*name, policy.value.as_str());
                }
            }
        }
        wanted
    }

    pub fn selects_any(&self, cluster: usize, policy: &Policy) -> bool {
        NAMESPACES.into_iter().any(|name| {
            let labels = self.namespaces[&(cluster, name)].labels.now().as_ref();
            labels.is_some_and(|labels| policy.selects(self.roll.now(), name, labels))
        })
    }

    /// Whether an agent had to want the object, however far behind it was on each of its inputs.
    pub fn was_always_wanted(&self, cluster: usize, namespace: &'static str, object: &str) -> bool {
        let wants = |policies: &BTreeMap<_, Policy>, roll, labels| {
            policies
                .values()
                .any(|policy| policy.object == object && policy.selects(roll, namespace, labels))
        };
        self.namespaces[&(cluster, namespace)]
            .labels
            .0
            .iter()
            .all(|labels| {
                labels.as_ref().is_some_and(|labels| {
                    self.roll.0.iter().all(|roll| {
                        self.policies
                            .0
                            .iter()
                            .all(|policies| wants(policies, roll, labels))
                    })
                })
            })
    }

    pub fn forget_past(&mut self) {
        self.policies.forget_past();
        self.roll.forget_past();
        self.namespaces
            .values_mut()
            .for_each(|namespace| namespace.labels.forget_past());
    }
}
