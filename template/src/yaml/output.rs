//! Keeps what an action prints inside its field. The YAML text gets only a marker, which is
//! replaced once the text has been parsed, so no value can change the document's structure.

use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::error::Fault;
use crate::exec::{Output, Printed};
use crate::limits::{Budget, check_text};
use crate::value::Origin;

/// Random, so that no input can hold it. Templates never see it.
static MARKER: LazyLock<String> = LazyLock::new(|| format!("m{:016x}", rand::random::<u64>()));

#[derive(Clone, Copy, Debug)]
pub(super) enum Layout {
    Quoted,
    Block {
        indent: usize,
    },
    /// Unquoted: the output is read as YAML.
    Bare,
}

pub(crate) struct Piece<'a> {
    pub text: &'a str,
    pub origin: Origin,
}

struct Held {
    text: String,
    origin: Origin,
    /// The text read as YAML, for a marker that is a whole unquoted value.
    literal: Option<Json>,
}

/// What the markers in a document stand for.
#[derive(Default)]
pub(crate) struct Pieces(Vec<Held>);

/// Makes one string from its pieces. It is told the keys that lead to the string.
pub(crate) type Join<'a> = &'a dyn Fn(&[String], &[Piece]) -> String;

impl Pieces {
    pub fn concat(pieces: &[Piece]) -> String {
        pieces.iter().map(|piece| piece.text).collect()
    }

    pub fn fill(&self, document: Json, join: Join) -> Result<Json, Fault> {
        self.fill_at(document, Origin::Authored, &mut Vec::new(), join)
    }

    fn fill_at(
        &self,
        value: Json,
        origin: Origin,
        keys: &mut Vec<String>,
        join: Join,
    ) -> Result<Json, Fault> {
        Ok(match value {
            Json::String(text) => {
                match text.strip_prefix(&*MARKER).and_then(|rest| self.held(rest)) {
                    Some((
                        Held {
                            literal: Some(literal),
                            origin,
                            ..
                        },
                        "",
                    )) => self.fill_at(literal.clone(), *origin, keys, join)?,
                    _ => join(keys, &self.split(&text, origin)).into(),
                }
            }
            Json::Array(items) => items
                .into_iter()
                .map(|item| self.fill_at(item, origin, keys, join))
                .collect::<Result<_, _>>()?,
            Json::Object(fields) => {
                let mut filled = serde_json::Map::new();
                for (key, value) in fields {
                    keys.push(join(keys, &self.split(&key, origin)));
                    let value = self.fill_at(value, origin, keys, join)?;
                    if filled
                        .insert(keys.pop().unwrap_or_default(), value)
                        .is_some()
                    {
                        return Err(Fault::usage("two keys of one map render to the same text"));
                    }
                }
                filled.into()
            }
            other => other,
        })
    }

    fn held<'a>(&self, after_marker: &'a str) -> Option<(&Held, &'a str)> {
        let (index, rest) = after_marker.split_once('m')?;
        Some((self.0.get(index.parse::<usize>().ok()?)?, rest))
    }

    fn split<'a>(&'a self, text: &'a str, origin: Origin) -> Vec<Piece<'a>> {
        let mut parts = text.split(&*MARKER);
        let mut pieces = Vec::from_iter(parts.next().map(|text| Piece { text, origin }));
        for (held, text) in parts.filter_map(|part| self.held(part)) {
            pieces.extend([
                Piece {
                    text: &held.text,
                    origin: held.origin,
                },
                Piece { text, origin },
            ]);
        }
        pieces
    }
}

pub(super) struct YamlOutput<'a> {
    layouts: &'a [Layout],
    budget: &'a Budget,
    text: String,
    pieces: Pieces,
    held_bytes: usize,
}

impl<'a> YamlOutput<'a> {
    pub fn new(layouts: &'a [Layout], budget: &'a Budget) -> Self {
        Self {
            layouts,
            budget,
            text: String::new(),
            pieces: Pieces::default(),
            held_bytes: 0,
        }
    }

    pub fn finish(self) -> (String, Pieces) {
        (self.text, self.pieces)
    }

    fn check_size(&self) -> Result<(), Fault> {
        Ok(check_text(self.text.len() + self.held_bytes)?)
    }

    fn hold(&mut self, text: &str, origin: Origin, literal: Option<Json>) -> Result<(), Fault> {
        if !text.is_empty() {
            self.text
                .extend([&MARKER, self.pieces.0.len().to_string().as_str(), "m"]);
            self.held_bytes += text.len();
            self.pieces.0.push(Held {
                text: text.to_owned(),
                origin,
                literal,
            });
        }
        self.check_size()
    }

    fn new_line(&mut self, indent: usize) -> Result<(), Fault> {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.check_size()
    }

    fn block(&mut self, printed: &Printed, indent: usize) -> Result<(), Fault> {
        // An author who indents the text counts the block's own margin in.
        let margin = " ".repeat(indent);
        let has_margin = (printed.indents || printed.origin == Origin::Authored)
            && printed
                .text
                .split('\n')
                .skip(1)
                .all(|line| line.is_empty() || line.starts_with(&margin));
        for (index, mut line) in printed.text.split('\n').enumerate() {
            if index > 0 {
                self.new_line(indent)?;
                line = line
                    .strip_prefix(&margin)
                    .filter(|_| has_margin)
                    .unwrap_or(line);
            }
            self.hold(line, printed.origin, None)?;
        }
        Ok(())
    }

    fn bare(&mut self, Printed { text, origin, .. }: Printed) -> Result<(), Fault> {
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if origin == Origin::Authored || is_number {
            self.text.push_str(text);
            return self.check_size();
        }
        if text.contains('\n') {
            return self.hold(text, origin, None);
        }
        self.budget.steps(10 + text.len() / 16)?;
        let literal =
            super::parse(text).map_err(|_| Fault::usage("the unquoted value is not valid YAML"))?;
        self.hold(text, origin, Some(literal))
    }
}

impl Output for YamlOutput<'_> {
    fn text(&mut self, segment: usize, text: &str) -> Result<(), Fault> {
        match self.layouts[segment] {
            Layout::Bare => self.text.push_str(text),
            Layout::Quoted => super::escape(text, &mut self.text),
            Layout::Block { indent } => {
                for (index, line) in text.split('\n').enumerate() {
                    if index > 0 {
                        self.new_line(indent)?;
                    }
                    self.text.push_str(line);
                }
            }
        }
        self.check_size()
    }

    fn printed(&mut self, printed: Printed) -> Result<(), Fault> {
        match self.layouts[printed.segment] {
            Layout::Quoted => self.hold(printed.text, printed.origin, None),
            Layout::Block { indent } => self.block(&printed, indent),
            Layout::Bare => self.bare(printed),
        }
    }
}
