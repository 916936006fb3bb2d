//! Building blocks of a status: conditions, and ways to keep it small.

use muster_proto::v1::State;
use serde::Serialize;
use serde_json::Value;

use super::shapes::Condition;

const MAX_MESSAGE_BYTES: usize = 4096;

impl Condition {
    /// `holds` is `None` if that is unknown. [`stamp`] fills in the time.
    pub fn new(
        r#type: &'static str,
        holds: impl Into<Option<bool>>,
        reason: impl ToString,
        message: impl AsRef<str>,
    ) -> Self {
        let status = match holds.into() {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        Condition {
            r#type,
            status,
            reason: reason.to_string(),
            message: cut(message.as_ref(), MAX_MESSAGE_BYTES),
            last_transition_time: String::new(),
        }
    }
}

/// OCM has no word for an unknown state; it leaves the field out.
pub fn compliance(state: State) -> Option<String> {
    (!matches!(state, State::Unspecified | State::Unknown)).then(|| state.to_string())
}

pub fn cut(text: &str, bytes: usize) -> String {
    const MARK: &str = "...[truncated]";
    if text.len() <= bytes {
        return text.into();
    }
    format!(
        "{}{MARK}",
        &text[..text.floor_char_boundary(bytes.saturating_sub(MARK.len()))]
    )
}

/// The first items that fit in so many KiB of JSON.
pub fn fitting<T: Serialize>(items: impl IntoIterator<Item = T>, kib: usize) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &T| {
        used += serde_json::to_vec(item).map_or(0, |json| json.len() + 1);
        used <= kib << 10
    };
    items.into_iter().take_while(fits).collect()
}

pub fn timestamp(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}

/// Gives each condition the time that it had before, or `now` if its status changed, so that an
/// unchanged status is equal to the stored one.
pub fn stamp(new: &mut Value, old: &Value, now: &str) {
    const TIME: &str = "lastTransitionTime";
    match new {
        Value::Object(condition) if condition.contains_key(TIME) => {
            let unchanged = ["type", "status"]
                .iter()
                .all(|field| condition[*field] == old[field]);
            condition[TIME] = old[TIME]
                .as_str()
                .filter(|_| unchanged)
                .unwrap_or(now)
                .into();
        }
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, value)| stamp(value, &old[key], now)),
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(index, item)| stamp(item, &old[index], now)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_keeps_its_time_until_its_status_changes() {
        let status =
            |ready, message| json!({"conditions": [Condition::new("Ready", ready, "", message)]});
        let mut stored = status(true, "a");
        stamp(&mut stored, &Value::Null, "monday");
        for (mut next, expected) in [
            (status(true, "b"), "monday"),
            (status(false, "a"), "tuesday"),
        ] {
            stamp(&mut next, &stored, "tuesday");
            assert_eq!(next["conditions"][0]["lastTransitionTime"], expected);
        }
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(cut(&"é".repeat(20), 19), "éé...[truncated]");
    }
}
