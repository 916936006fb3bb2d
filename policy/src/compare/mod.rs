//! The one comparison of a definition with a live object.
//!
//! It keeps the live order of lists, and says how sure it is: some differences are certain, and
//! others vanish when the API server applies its defaults.

mod assigned;
mod canonical;
mod injected;
mod pairing;
mod place;
mod quantity;
mod value;

use std::{collections::HashSet, sync::LazyLock};

pub(crate) use assigned::LAST_APPLIED;
use assigned::with_assigned;
pub(crate) use canonical::{hash_of, sort_lists};
use place::Place;
pub use quantity::Quantity;
use serde_json::{Map, Value};

/// How far a live value is from the declared one, from closest to furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Grade {
    Equal,
    /// A declared zero value is absent. The server may never store it.
    Omitted,
    /// It is absent or spelled differently, in a way that the server may be responsible for.
    Unsure,
    /// The live object has more than an exact definition. It may be a default.
    Extra,
    /// The definition empties a field that has a value. The server may fill it in again.
    Cleared,
    /// A declared value is missing or different.
    Changed,
}

/// One field that is not as declared. It holds no values, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    pub path: String,
    pub grade: Grade,
    declared: Option<u64>,
    live: Option<u64>,
    /// If admission rewrote such an item, each update would add it once more.
    pub(crate) adds_anonymous_item: bool,
}

/// What differs, outside `status`, and the object that would not.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Sorted by path.
    pub differences: Vec<Difference>,
    pub candidate: Value,
}

impl Comparison {
    pub fn has(&self, grade: Grade) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.grade == grade)
    }

    /// The distinct paths of the differences that are at least this bad.
    pub fn paths(&self, least: Grade) -> Vec<String> {
        let differences = self
            .differences
            .iter()
            .filter(|difference| difference.grade >= least);
        let mut paths: Vec<_> = differences
            .map(|difference| difference.path.clone())
            .collect();
        paths.dedup();
        paths
    }

    /// Whether any declared value is otherwise in the object that `after` describes.
    /// A new object gets new values for emptied fields, which is no reason to replace the old.
    pub(crate) fn is_moved_by(&self, after: &Self, new_object: bool) -> bool {
        let key = |d: &'_ Difference| {
            let live = d
                .live
                .filter(|_| !(new_object && d.grade == Grade::Cleared));
            hash_of((&d.path, d.declared, live))
        };
        let remaining: HashSet<_> = after.differences.iter().map(key).collect();
        let mut declared = self.differences.iter().filter(|d| d.grade != Grade::Extra);
        declared.any(|difference| !remaining.contains(&key(difference)))
    }
}

/// How definitions of one kind are compared.
#[derive(Clone, Debug)]
pub struct Rules {
    group: String,
    kind: String,
    /// A kind that the API server itself implements, so its storage rules are known.
    built_in: bool,
    exact: bool,
    exact_metadata: bool,
}

impl Rules {
    /// `exact` is mustonlyhave; `exact_metadata` is the same for labels and annotations.
    pub fn new(group: &str, kind: &str, exact: bool, exact_metadata: bool) -> Self {
        const GROUPS: [&str; 12] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "certificates",
            "coordination",
            "discovery",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "scheduling",
            "storage",
        ];
        let built_in = !group.contains('.')
            || group
                .strip_suffix(".k8s.io")
                .is_some_and(|name| GROUPS.contains(&name));
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            built_in,
            exact,
            exact_metadata,
        }
    }

    fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    fn top<'a>(&'a self, key: &'a str) -> Place<'a> {
        Place {
            rules: self,
            exact: self.exact,
            parent: "",
            key,
            item: false,
        }
    }

    fn metadata<'a>(&'a self, key: &'a str) -> Place<'a> {
        Place {
            exact: self.exact_metadata,
            ..self.top("metadata").field(key)
        }
    }

    /// The worst difference outside `status`. It builds nothing, so it is the fast path.
    pub fn grade(&self, definition: &Value, live: &Value) -> Grade {
        self.grade_body(definition, live, self.exact)
    }

    /// Whether an object answers a definition that names none.
    pub fn fits(&self, definition: &Value, live: &Value) -> bool {
        self.grade_body(definition, live, false) <= Grade::Omitted
            && self.status_matches(definition, live)
    }

    pub fn status_matches(&self, definition: &Value, live: &Value) -> bool {
        definition.get("status").is_none_or(|status| {
            value::grade(Some(status), live.get("status"), self.top("status")) <= Grade::Omitted
        })
    }

    fn grade_body(&self, definition: &Value, live: &Value, all_keys: bool) -> Grade {
        let definition = with_assigned(definition, live, self);
        let content = content_keys(&definition, live, all_keys)
            .map(|key| value::grade(definition.get(key), live.get(key), self.top(key)));
        let metadata = declared_metadata(&definition).map(|(key, declared)| {
            value::grade(
                Some(declared),
                live["metadata"].get(key),
                self.metadata(key),
            )
        });
        value::worst(metadata.chain(content))
    }

    pub fn compare(&self, definition: &Value, live: &Value) -> Comparison {
        let definition = with_assigned(definition, live, self);
        let mut candidate = fields(live).clone();
        let mut merger = value::Merger::default();
        for key in content_keys(&definition, live, self.exact) {
            merger.field(definition.get(key), &mut candidate, self.top(key));
        }
        if let Some(Value::Object(metadata)) = candidate.get_mut("metadata") {
            merger.path = "metadata".to_owned();
            for (key, declared) in declared_metadata(&definition) {
                merger.field(Some(declared), metadata, self.metadata(key));
            }
        }
        merger.differences.sort_unstable();
        Comparison {
            differences: merger.differences,
            candidate: candidate.into(),
        }
    }

    /// Gives `object` the declared status, which no update can, so that a diff shows it.
    pub(crate) fn merge_status(&self, definition: &Value, object: &mut Value) {
        if !self.status_matches(definition, object)
            && let Value::Object(object) = object
        {
            value::Merger::default().field(definition.get("status"), object, self.top("status"));
        }
    }

    /// The definition, plus what `live` has beyond it that the server also put into `admitted`.
    pub(crate) fn with_injected(
        &self,
        definition: &Value,
        live: &Value,
        admitted: &Value,
    ) -> Value {
        let mut widened = definition.clone();
        if self.exact {
            for key in content_keys(definition, live, true) {
                let (Some(live), Some(admitted)) = (live.get(key), admitted.get(key)) else {
                    continue;
                };
                if let Some(value) =
                    injected::graft(definition.get(key), live, admitted, self.top(key))
                {
                    widened[key] = value;
                }
            }
        }
        for (key, declared) in declared_metadata(definition).filter(|_| self.exact_metadata) {
            let (live, admitted) = (&live["metadata"][key], &admitted["metadata"][key]);
            if let Some(value) = injected::graft(Some(declared), live, admitted, self.metadata(key))
            {
                widened["metadata"][key] = value;
            }
        }
        widened
    }
}

fn fields(object: &Value) -> &Map<String, Value> {
    static NONE: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
    object.as_object().unwrap_or(&NONE)
}

fn content_keys<'a>(
    definition: &'a Value,
    live: &'a Value,
    all: bool,
) -> impl Iterator<Item = &'a String> {
    value::keys(fields(definition), fields(live), all)
        .filter(|key| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"))
}

/// Of all metadata only labels and annotations are compared, each only if it is declared.
pub(crate) fn declared_metadata(
    definition: &Value,
) -> impl Iterator<Item = (&'static str, &Value)> {
    ["annotations", "labels"]
        .into_iter()
        .filter_map(|key| Some((key, definition["metadata"].get(key)?)))
}
