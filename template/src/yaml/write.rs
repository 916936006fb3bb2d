//! Writes YAML in the layout of Go's yaml.v3 with two-space indents. Policies depend on that
//! layout: `indent 4` counts its columns, and variables flow from field to field in its key order.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Key,
    MappingValue,
    Item,
}

/// Where a string stands.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub role: Role,
    /// The column of its lines, were it a block.
    pub indent: usize,
    pub path: &'a str,
}

pub(super) trait Writer {
    fn syntax(&mut self, text: &str);
    fn string(&mut self, text: &str, slot: Slot);
}

pub(super) fn write(value: &Json, writer: &mut impl Writer) {
    node(
        value,
        Slot {
            role: Role::Item,
            indent: 0,
            path: "",
        },
        writer,
    );
    writer.syntax("\n");
}

fn node(value: &Json, slot: Slot, writer: &mut impl Writer) {
    let new_line = format!("\n{}", " ".repeat(slot.indent));
    let in_mapping = slot.role == Role::MappingValue;
    let lead = |index| {
        if index > 0 || in_mapping {
            new_line.as_str()
        } else {
            ""
        }
    };
    let indent = slot.indent + 2;
    match value {
        Json::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields
                .iter()
                .sorted_by_cached_key(|(key, _)| natural_order(key))
                .enumerate()
            {
                let path = &if slot.path.is_empty() {
                    key.clone()
                } else {
                    format!("{}.{key}", slot.path)
                };
                writer.syntax(lead(index));
                writer.string(
                    key,
                    Slot {
                        role: Role::Key,
                        indent,
                        path,
                    },
                );
                writer.syntax(":");
                node(
                    value,
                    Slot {
                        role: Role::MappingValue,
                        indent,
                        path,
                    },
                    writer,
                );
            }
        }
        Json::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                writer.syntax(lead(index));
                writer.syntax("- ");
                node(
                    item,
                    Slot {
                        role: Role::Item,
                        indent,
                        path: &format!("{}[{index}]", slot.path),
                    },
                    writer,
                );
            }
        }
        scalar => {
            writer.syntax(if in_mapping { " " } else { "" });
            match scalar {
                Json::String(text) => writer.string(
                    text,
                    Slot {
                        indent: slot.indent.max(2),
                        ..slot
                    },
                ),
                other => writer.syntax(&other.to_string()),
            }
        }
    }
}

/// Punctuation sorts before numbers, and those, by value, before letters.
fn natural_order(key: &str) -> Vec<(u8, u64)> {
    let mut order: Vec<(u8, u64)> = Vec::new();
    for character in key.chars() {
        match (character.to_digit(10), order.last_mut()) {
            (Some(digit), Some((1, number))) => {
                *number = number.saturating_mul(10).saturating_add(digit.into())
            }
            (Some(digit), _) => order.push((1, digit.into())),
            (None, _) => order.push((
                if character.is_alphabetic() { 2 } else { 0 },
                character.into(),
            )),
        }
    }
    order
}

/// Appends text as the inside of a double-quoted scalar, which is valid JSON too.
pub(crate) fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if format::is_printable(character) => out.push(character),
            _ => _ = write!(out, "\\u{:04X}", u32::from(character)),
        }
    }
}

pub(super) fn double_quoted(text: &str) -> String {
    let mut out = String::from('"');
    escape(text, &mut out);
    out + "\""
}

/// The header and the lines of a literal block, if the text is written as one.
pub(super) fn block(text: &str, role: Role) -> Option<(String, &str)> {
    let fits = |c: char| matches!(c, '\n' | '\t' | '\u{a0}') || format::is_printable(c);
    if role == Role::Key
        || !text.contains('\n')
        || text.contains(" \n")
        || text.ends_with(' ')
        || !text.chars().all(fits)
    {
        return None;
    }
    let indentation = if text.starts_with([' ', '\n', '\t']) {
        "2"
    } else {
        ""
    };
    let (chomping, lines) = match text.strip_suffix('\n') {
        None => ("-", text),
        Some(lines) if lines.is_empty() || lines.ends_with('\n') => ("+", lines),
        Some(lines) => ("", lines),
    };
    Some((format!("|{indentation}{chomping}"), lines))
}

/// YAML as `toYaml` writes it, without the last line break.
pub fn to_yaml(value: &Json) -> String {
    let mut out = String::new();
    write(value, &mut out);
    out.pop();
    out
}

impl Writer for String {
    fn syntax(&mut self, text: &str) {
        self.push_str(text);
    }

    fn string(&mut self, text: &str, slot: Slot) {
        if let Some((header, lines)) = block(text, slot.role) {
            self.push_str(&header);
            for line in lines.split('\n') {
                let indent = if line.is_empty() { 0 } else { slot.indent };
                let _ = write!(self, "\n{:indent$}{line}", "");
            }
        } else if !text.chars().all(format::is_printable) || reads_as_another_type(text) {
            self.push_str(&double_quoted(text));
        } else if holds_syntax(text) {
            let _ = write!(self, "'{}'", text.replace('\'', "''"));
        } else {
            self.push_str(text);
        }
    }
}

fn reads_as_another_type(text: &str) -> bool {
    const WORDS: [&str; 14] = [
        "", "~", "null", "true", "false", "y", "n", "yes", "no", "on", "off", ".inf", "-.inf",
        ".nan",
    ];
    let digits = text.replace('_', "");
    let numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    let sexagesimal = || {
        text.contains(':')
            && text.split(':').skip(1).all(|part| part.len() <= 2)
            && text.split(':').all(|part| part.parse::<u32>().is_ok())
    };
    let dated =
        || text.parse::<jiff::civil::DateTime>().is_ok() || text.parse::<jiff::Timestamp>().is_ok();
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        || numeric
            && (crate::syntax::parse_integer(&digits).is_some()
                || digits.parse::<f64>().is_ok()
                || sexagesimal()
                || dated())
}

fn holds_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."]
            .iter()
            .any(|start| text.starts_with(start))
        || matches!(text, "-" | "?" | "<<")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}
