//! The values that a running template handles.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::error::Fault;
use crate::functions::{Time, Version};
use crate::limits::{Budget, Limit};

/// Where a value came from. A result has the highest origin among its inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    #[default]
    Authored,
    LookedUp,
    Secret,
}

impl Origin {
    /// The origin of what is read from an object of this kind.
    pub fn of_kind(kind: &str) -> Self {
        if kind.eq_ignore_ascii_case("Secret") {
            Self::Secret
        } else {
            Self::LookedUp
        }
    }
}

#[derive(Clone, Default)]
pub(crate) enum Value {
    /// An absent key. Unlike `Nil`, its fields are missing too instead of an error.
    #[default]
    Missing,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Arc<str>),
    /// A string that is not UTF-8. It can be hashed and encoded, but not printed.
    Binary(Rc<[u8]>),
    List(List),
    Map(Map),
    Time(Rc<Time>),
    /// Nanoseconds.
    Duration(i64),
    Version(Rc<Version>),
}

impl Value {
    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number) | Self::Duration(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Time(_) | Self::Version(_) => true,
            _ => self.len() != Some(0),
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub fn len(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.entries().len()),
            _ => self.bytes().map(<[u8]>::len),
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Str(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The name that Go gives the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Str(_) | Self::Binary(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(map) if map.kind() == MapKind::Strings => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Duration(_) => "time.Duration",
            Self::Version(_) => "*semver.Version",
        }
    }

    /// The type, for an error message.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "a missing value",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) => "a string",
            Self::Binary(_) => "binary data",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Time(_) => "a time",
            Self::Duration(_) => "a duration",
            Self::Version(_) => "a version",
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Binary(bytes.into()), Self::from)
    }

    pub fn from_json(json: &Json, budget: &Budget) -> Result<Self, Limit> {
        Self::convert(json, budget, 0, false)
    }

    /// As Go's JSON decoder does it: every number is a float.
    pub fn from_json_with_floats(json: &Json, budget: &Budget) -> Result<Self, Limit> {
        Self::convert(json, budget, 0, true)
    }

    fn convert(json: &Json, budget: &Budget, depth: usize, floats: bool) -> Result<Self, Limit> {
        budget.visit(depth)?;
        let child = |json| Self::convert(json, budget, depth + 1, floats);
        Ok(match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => match number.as_i64() {
                Some(integer) if !floats => Self::Int(integer),
                _ => number.as_f64().map_or(Self::Nil, Self::Float),
            },
            Json::String(text) => {
                budget.bytes(text.len())?;
                text.as_str().into()
            }
            Json::Array(items) => items.iter().map(child).collect::<Result<_, _>>()?,
            Json::Object(fields) => {
                let entries = fields
                    .iter()
                    .map(|(key, json)| Ok((key.as_str().into(), child(json)?)));
                Map::new(MapKind::Any, entries.collect::<Result<_, Limit>>()?).into()
            }
        })
    }

    pub fn to_json(&self, budget: &Budget) -> Result<Json, Fault> {
        self.json_at(budget, 0)
    }

    fn json_at(&self, budget: &Budget, depth: usize) -> Result<Json, Fault> {
        const EXACT_INTEGERS: f64 = (1u64 << 63) as f64;
        budget.visit(depth)?;
        Ok(match self {
            Self::Missing | Self::Nil => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) | Self::Duration(number) => (*number).into(),
            Self::Float(number) if !number.is_finite() => {
                return Err(Fault::usage("an infinite number or NaN cannot be encoded"));
            }
            Self::Float(number) if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS => {
                (*number as i64).into()
            }
            Self::Float(number) => (*number).into(),
            Self::Str(text) => {
                budget.bytes(text.len())?;
                (**text).into()
            }
            Self::Binary(_) => return Err(not_text()),
            Self::List(list) => list
                .iter()
                .map(|item| item.json_at(budget, depth + 1))
                .collect::<Result<_, _>>()?,
            Self::Map(map) if map.kind() == MapKind::Absent && !self.is_true() => Json::Null,
            Self::Map(map) => {
                let mut fields = serde_json::Map::new();
                for (key, value) in map.entries().iter() {
                    budget.bytes(key.len())?;
                    fields.insert(key.to_string(), value.json_at(budget, depth + 1)?);
                }
                fields.into()
            }
            Self::Time(time) => time.rfc3339().into(),
            Self::Version(version) => version.to_string().into(),
        })
    }

    /// Go's `reflect.DeepEqual`.
    pub fn deep_equal(&self, other: &Self, budget: &Budget) -> Result<bool, Limit> {
        self.equal_at(other, budget, 0)
    }

    fn equal_at(&self, other: &Self, budget: &Budget, depth: usize) -> Result<bool, Limit> {
        budget.visit(depth)?;
        Ok(match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version(a), Self::Version(b)) => a == b,
            (Self::List(a), Self::List(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !a.equal_at(b, budget, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Map(a), Self::Map(b)) if self.len() == other.len() => {
                for ((a_key, a), (b_key, b)) in a.entries().iter().zip(b.entries().iter()) {
                    budget.bytes(a_key.len())?;
                    if a_key != b_key || !a.equal_at(b, budget, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => match (self.bytes(), other.bytes()) {
                (Some(a), Some(b)) => {
                    budget.bytes(a.len().min(b.len()))?;
                    a == b
                }
                _ => self.is_nil() && other.is_nil(),
            },
        })
    }
}

pub(crate) fn not_text() -> Fault {
    Fault::usage("the value is binary data, not UTF-8 text; keep it in base64")
}

#[derive(Clone, Default)]
pub(crate) struct List(Rc<Items>);

#[derive(Default)]
struct Items(Vec<Value>);

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.0
    }
}

/// Decides what an absent key gives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum MapKind {
    #[default]
    Any,
    /// Go's `map[string]string`: `index` gives `""`.
    Strings,
    /// The variables of a stage: naming an absent one is an error.
    Context,
    /// What `lookup` gives for an absent object. It is Go's nil map, which encodes as null.
    Absent,
}

pub(crate) type Entries = BTreeMap<Arc<str>, Value>;

/// Shared, as in Go: a change shows through every variable that holds the map.
#[derive(Clone, Default)]
pub(crate) struct Map(Rc<MapCell>);

#[derive(Default)]
struct MapCell {
    kind: MapKind,
    entries: RefCell<Entries>,
}

impl Map {
    pub fn new(kind: MapKind, entries: Entries) -> Self {
        Self(Rc::new(MapCell {
            kind,
            entries: RefCell::new(entries),
        }))
    }

    pub fn of<K: Into<Arc<str>>, V: Into<Value>>(
        kind: MapKind,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self::new(
            kind,
            entries
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        )
    }

    pub fn kind(&self) -> MapKind {
        self.0.kind
    }

    pub fn entries(&self) -> Ref<'_, Entries> {
        self.0.entries.borrow()
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    pub fn insert(&self, key: Arc<str>, value: Value) {
        self.0.entries.borrow_mut().insert(key, value);
    }

    pub fn remove(&self, key: &str) {
        self.0.entries.borrow_mut().remove(key);
    }

    pub fn clear(&self) {
        self.0.entries.take();
    }
}

/// Frees nested values in a loop: a template can nest them deeper than the stack allows.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        match value {
            Value::List(List(items)) => {
                if let Some(mut items) = Rc::into_inner(items) {
                    pending.append(&mut items.0);
                }
            }
            Value::Map(Map(cell)) => {
                if let Some(cell) = Rc::into_inner(cell) {
                    pending.extend(cell.entries.take().into_values());
                }
            }
            _ => {}
        }
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        dismantle(std::mem::take(&mut self.0));
    }
}

impl Drop for MapCell {
    fn drop(&mut self) {
        dismantle(
            self.entries
                .take()
                .into_values()
                .filter(Value::is_container)
                .collect(),
        );
    }
}

macro_rules! conversions {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

conversions! {
    bool => Value::Bool,
    i64 => Value::Int,
    usize => |count| Value::Int(count as i64),
    f64 => Value::Float,
    &str => |text: &str| Value::Str(text.into()),
    String => |text: String| Value::Str(text.into()),
    Vec<Value> => |items| Value::List(List(Rc::new(Items(items)))),
    Map => Value::Map,
    Time => |time| Value::Time(Rc::new(time)),
    Version => |version| Value::Version(Rc::new(version)),
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items
            .into_iter()
            .map(Into::into)
            .collect::<Vec<Value>>()
            .into()
    }
}
