//! Fields that Kubernetes fills in after an object is admitted. They are never drift.

use std::borrow::Cow;

use serde_json::Value;

use super::Rules;

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The keys, by prefix, that the cluster owns in the map at `parent`.
struct Assigned {
    parent: &'static [&'static str],
    prefixes: &'static [&'static str],
}

const LABELS: &[&str] = &["metadata", "labels"];
const ANNOTATIONS: &[&str] = &["metadata", "annotations"];
const JOB_LABELS: &[&str] = &["controller-uid", "job-name", "batch.kubernetes.io/"];
const BINDING: &[&str] = &[
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/",
];
const ON_ANY_KIND: Assigned = Assigned {
    parent: ANNOTATIONS,
    prefixes: &[LAST_APPLIED],
};

fn assigned_in(rules: &Rules) -> &'static [Assigned] {
    match (rules.group.as_str(), rules.kind.as_str()) {
        ("", "Namespace") => &[
            Assigned {
                parent: ANNOTATIONS,
                prefixes: &["openshift.io/sa.scc."],
            },
            Assigned {
                parent: LABELS,
                prefixes: &["kubernetes.io/metadata.name"],
            },
            Assigned {
                parent: &["spec"],
                prefixes: &["finalizers"],
            },
        ],
        ("", "ServiceAccount") => &[Assigned {
            parent: &[],
            prefixes: &["secrets", "imagePullSecrets"],
        }],
        ("", "Pod") => &[Assigned {
            parent: &["spec"],
            prefixes: &["nodeName", "ephemeralContainers"],
        }],
        ("", "PersistentVolumeClaim") => &[
            Assigned {
                parent: ANNOTATIONS,
                prefixes: BINDING,
            },
            Assigned {
                parent: &["spec"],
                prefixes: &["volumeName", "storageClassName"],
            },
        ],
        ("", "PersistentVolume") => &[
            Assigned {
                parent: ANNOTATIONS,
                prefixes: BINDING,
            },
            Assigned {
                parent: &["spec"],
                prefixes: &["claimRef"],
            },
        ],
        ("batch", "Job") => &[
            Assigned {
                parent: LABELS,
                prefixes: JOB_LABELS,
            },
            Assigned {
                parent: &["spec"],
                prefixes: &["selector"],
            },
            Assigned {
                parent: &["spec", "template", "metadata", "labels"],
                prefixes: JOB_LABELS,
            },
        ],
        _ => &[],
    }
}

/// The definition, plus the assigned fields of `live` that it does not set itself.
pub(super) fn with_assigned<'a>(
    definition: &'a Value,
    live: &Value,
    rules: &Rules,
) -> Cow<'a, Value> {
    let mut definition = Cow::Borrowed(definition);
    if !rules.exact && !rules.exact_metadata {
        return definition;
    }
    for Assigned { parent, prefixes } in assigned_in(rules).iter().chain([&ON_ANY_KIND]) {
        // Declaring labels or annotations would start to compare them.
        if parent.first() == Some(&"metadata") && at(&definition, parent).is_none() {
            continue;
        }
        let fields = at(live, parent)
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        for (key, value) in fields {
            if prefixes.iter().any(|prefix| key.starts_with(prefix)) {
                set_if_absent(definition.to_mut(), parent, key, value);
            }
        }
    }
    definition
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}

fn set_if_absent(within: &mut Value, parent: &[&str], key: &str, value: &Value) {
    if within.is_null() {
        *within = Value::Object(Default::default());
    }
    let Value::Object(map) = within else { return };
    match parent.split_first() {
        Some((first, rest)) => {
            set_if_absent(map.entry(*first).or_insert(Value::Null), rest, key, value)
        }
        None => drop(map.entry(key).or_insert_with(|| value.clone())),
    }
}
