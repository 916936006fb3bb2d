//! Forms of a value that do not depend on the order of its unordered lists.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

/// Lists whose order is their meaning.
pub(super) fn is_command_line(key: &str) -> bool {
    matches!(key, "command" | "args")
}

pub(crate) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Equal for values that differ only in the order of unordered lists.
pub(super) fn digest(value: &Value) -> u64 {
    digest_in(value, false)
}

fn digest_in(value: &Value, ordered: bool) -> u64 {
    match value {
        Value::Object(map) => map.iter().fold(1, |sum, (key, value)| {
            hash_of((sum, key, digest_in(value, is_command_line(key))))
        }),
        Value::Array(items) => {
            let digests = items.iter().map(|item| digest_in(item, true));
            if ordered {
                digests.fold(2, |sum, item| hash_of((sum, item)))
            } else {
                hash_of(digests.fold(3, u64::wrapping_add))
            }
        }
        scalar => hash_of(scalar),
    }
}

/// Sorts every unordered list: by `name` where items have one, then by content.
pub(crate) fn sort_lists(value: &mut Value) {
    sort_in(value, false);
}

fn sort_in(value: &mut Value, ordered: bool) {
    match value {
        Value::Object(map) => {
            for (key, value) in map {
                sort_in(value, is_command_line(key));
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| sort_in(item, true));
            if !ordered && items.len() > 1 {
                items.sort_by_cached_key(|item| {
                    (name_of(item).map(str::to_owned), item.to_string())
                });
            }
        }
        _ => {}
    }
}

pub(super) fn name_of(item: &Value) -> Option<&str> {
    item.get("name")?.as_str().filter(|name| !name.is_empty())
}
