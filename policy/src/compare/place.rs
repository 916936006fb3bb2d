//! What a field's position says about it, and how one declared value relates to a live one.

use std::borrow::Cow;

use muster_template::parse_duration;
use serde_json::Value;

use super::{Grade, Quantity, Rules, canonical::is_command_line};

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub rules: &'a Rules,
    /// Whether undeclared content is a difference here.
    pub exact: bool,
    /// The key of the enclosing map. Empty at the top and in a list item.
    pub parent: &'a str,
    pub key: &'a str,
    /// This is an item of the list at `key`.
    pub item: bool,
}

impl<'a> Place<'a> {
    pub fn field(self, key: &'a str) -> Self {
        let parent = if self.item { "" } else { self.key };
        Self {
            parent,
            key,
            item: false,
            ..self
        }
    }

    pub fn items(self) -> Self {
        Self { item: true, ..self }
    }

    pub fn is_ordered_list(self) -> bool {
        self.item || (self.exact && is_command_line(self.key))
    }

    /// Whether `name` tells which item of this list is meant. RBAC subjects share names.
    pub fn names_identify(self) -> bool {
        self.key != "subjects"
    }

    /// The server stores such a value as it is given.
    fn is_text(self) -> bool {
        holds_text(self.parent)
    }

    fn is_quantity(self) -> bool {
        let by_parent = match self.parent {
            "limits" | "requests" | "hard" | "used" | "capacity" | "allocatable" | "overhead"
            | "podFixed" | "allocatedResources" => true,
            "min" | "max" | "default" | "defaultRequest" | "maxLimitRequestRatio" => {
                self.rules.is("", "LimitRange")
            }
            "target" | "current" => self.key == "value" && self.rules.group == "autoscaling",
            _ => false,
        };
        by_parent || matches!(self.key, "sizeLimit" | "divisor" | "averageValue")
    }

    /// An empty selector takes everything and an absent one nothing, so the server keeps them.
    pub fn presence_matters(self) -> bool {
        self.rules.built_in && matches!(self.key, "podSelector" | "namespaceSelector" | "emptyDir")
    }

    /// Grades a declared value, other than a map with content, that the live object lacks.
    pub fn grade_absent(self, declared: &Value) -> Grade {
        match declared {
            Value::Null => Grade::Equal,
            Value::Array(items) if items.is_empty() => {
                if self.exact || self.rules.built_in {
                    Grade::Equal
                } else {
                    Grade::Omitted
                }
            }
            Value::Object(_) if self.rules.built_in && holds_text(self.key) => Grade::Equal,
            Value::Object(_) => Grade::Omitted,
            _ if !is_zero(declared) || (self.rules.built_in && self.is_text()) => Grade::Changed,
            Value::String(_) if self.rules.built_in && matches!(self.key, "apiGroup" | "value") => {
                Grade::Equal
            }
            Value::String(_) if !self.parent.is_empty() => Grade::Unsure,
            _ => Grade::Omitted,
        }
    }

    /// Grades two present values that are not both maps or both lists.
    pub fn grade_leaf(self, declared: &Value, live: &Value) -> Grade {
        if declared == live {
            return Grade::Equal;
        }
        if declared.is_null() {
            return match live {
                _ if self.item => Grade::Changed,
                Value::Object(_) if !self.exact => Grade::Equal,
                _ => Grade::Cleared,
            };
        }
        let (Some(wanted), Some(found)) = (printed(declared), printed(live)) else {
            return Grade::Changed;
        };
        let amount = Quantity::parse(&wanted);
        if wanted == found {
            // As a port, "80" is a name and 80 a number.
            let retyped = declared.is_string() && amount.is_some() && !self.item;
            return match retyped && !self.is_quantity() {
                true if self.rules.built_in => Grade::Changed,
                true => Grade::Unsure,
                false => Grade::Equal,
            };
        }
        if self.is_text() || self.item {
            return Grade::Changed;
        }
        let same_amount = amount.is_some() && amount == Quantity::parse(&found);
        if same_amount && self.is_quantity() {
            Grade::Equal
        } else if wanted.is_empty() && self.key != "value" {
            Grade::Cleared
        } else if (!self.rules.built_in && (same_amount || same_duration(&wanted, &found)))
            || (self.key == "caBundle" && wanted.replace(['\r', '\n'], "") == found)
        {
            Grade::Unsure
        } else {
            Grade::Changed
        }
    }
}

fn holds_text(key: &str) -> bool {
    matches!(
        key,
        "labels" | "annotations" | "matchLabels" | "nodeSelector" | "data" | "binaryData"
    )
}

fn same_duration(a: &str, b: &str) -> bool {
    looks_like_duration(a) && parse_duration(a).is_some_and(|a| Some(a) == parse_duration(b))
}

pub(super) fn looks_like_duration(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(['h', 'm', 's'])
}

/// A scalar that the server may leave out when it stores an object.
pub(super) fn is_zero(value: &Value) -> bool {
    value == false || value == "" || value.as_f64() == Some(0.0)
}

pub(super) fn printed(scalar: &Value) -> Option<Cow<'_, str>> {
    match scalar {
        Value::String(text) => Some(text.into()),
        Value::Bool(flag) => Some(if *flag { "true" } else { "false" }.into()),
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string().into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}
