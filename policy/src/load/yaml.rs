//! Builds JSON values from YAML events, within limits.
//!
//! serde's YAML readers differ from kubectl on booleans, numbers, keys and merges, and give no
//! line for a field, so only the parser is borrowed.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput};

use super::{MAX_ALIAS_BYTES, MAX_DEPTH, MAX_VALUES, scalar};

pub(super) struct Error {
    pub line: usize,
    pub message: String,
}

pub(super) fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
    };
    Parser::new_from_str_with_options(text, options)
}

/// Each document, with the line of its first content.
pub(super) fn parse(text: &str) -> Result<Vec<(usize, Value)>, Error> {
    let mut reader = Reader {
        events: events(text),
        line: 1,
        anchors: HashMap::new(),
        read: Size::default(),
        repeated_bytes: 0,
    };
    reader.documents().map_err(|message| Error {
        line: reader.line,
        message,
    })
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Of the latest event.
    line: usize,
    anchors: HashMap<usize, (Value, Size)>,
    read: Size,
    repeated_bytes: usize,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<(usize, Value)>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => documents.push((self.line, self.node(event, 1)?)),
                _ => self.anchors.clear(),
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, String> {
        match self.events.next().ok_or("the file ends too early")? {
            Ok((event, span)) => {
                self.line = span.start.line();
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(format!(
                    "invalid YAML at column {}: {}",
                    error.marker().col() + 1,
                    error.kind()
                ))
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, String> {
        let (before, anchor) = (self.read, event.anchor_id());
        self.count(Size {
            values: 1,
            bytes: event.scalar().map_or(0, |(text, _)| text.len()),
        })?;
        let value = match event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let tag = tag.as_ref().map(|tag| {
                    tag.suffix_in_namespace("tag:yaml.org,2002:")
                        .unwrap_or_default()
                });
                scalar::resolve(
                    &value,
                    matches!(style, ScalarStyle::Plain { .. }),
                    tag.as_deref(),
                )?
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Event::SequenceStart { .. } => self.sequence(depth)?,
            _ => self.mapping(depth)?,
        };
        if let Some(anchor) = anchor {
            let size = Size {
                values: self.read.values - before.values,
                bytes: self.read.bytes - before.bytes,
            };
            self.repeat(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, String> {
        let (value, size) = self
            .anchors
            .get(&anchor)
            .ok_or("an alias refers to a value that contains it")?;
        if depth - 1 + height(value) > MAX_DEPTH {
            return Err(too_deep());
        }
        self.repeat(*size)?;
        Ok(self.anchors[&anchor].0.clone())
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut fields = Map::new();
        let mut merged = HashSet::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(fields.into());
            }
            if matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) {
                // As in kubectl, a merge replaces the keys that come before it.
                for (key, value) in merge_entries(self.child(depth)?)? {
                    merged.insert(key.clone());
                    fields.insert(key, value);
                }
                continue;
            }
            let key = key_text(self.node(event, depth + 1)?)?;
            if fields.contains_key(&key) && !merged.remove(&key) {
                return Err(format!(
                    "the key {key:?} appears twice in one map: remove one, or put --- between documents"
                ));
            }
            fields.insert(key, self.child(depth)?);
        }
    }

    fn child(&mut self, depth: usize) -> Result<Value, String> {
        let event = self.next()?;
        self.node(event, depth + 1)
    }

    fn repeat(&mut self, size: Size) -> Result<(), String> {
        self.repeated_bytes += size.bytes;
        if self.repeated_bytes > MAX_ALIAS_BYTES {
            return Err(format!(
                "aliases repeat more than {} MiB of text",
                MAX_ALIAS_BYTES >> 20
            ));
        }
        self.count(size)
    }

    fn count(&mut self, size: Size) -> Result<(), String> {
        self.read.values += size.values;
        self.read.bytes += size.bytes;
        if self.read.values > MAX_VALUES {
            return Err(format!(
                "the file has more than {MAX_VALUES} values, counting those that aliases repeat"
            ));
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("values are nested more than {MAX_DEPTH} deep")
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

fn key_text(key: Value) -> Result<String, String> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Null => Err("a key is empty or null: put it in quotes".into()),
        _ => Err("a key is a map or a list: a value that starts with {{ needs quotes".into()),
    }
}

/// Of several maps the first wins, so it comes last.
fn merge_entries(source: Value) -> Result<Vec<(String, Value)>, String> {
    let maps = match source {
        Value::Array(maps) => maps,
        map => vec![map],
    };
    let mut entries = Vec::new();
    for map in maps.into_iter().rev() {
        let Value::Object(map) = map else {
            return Err("<< needs a map or a list of maps".into());
        };
        entries.extend(map);
    }
    Ok(entries)
}
