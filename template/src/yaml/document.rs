//! A JSON document as one template: it is written as YAML, run, and read back. So a variable
//! set in one field is visible in later ones, and a block may span fields.

use serde_json::Value as Json;

use super::output::{Layout, Pieces, YamlOutput};
use super::unquote::{is_typed, unquote_typed_values};
use super::write::{self, Role, Slot, Writer};
use crate::env::{Env, Stage};
use crate::error::{Error, Fault};
use crate::exec::{self, Traced};
use crate::limits::{DATA_DEPTH, Limit};
use crate::syntax::{Program, Segment};

#[derive(Debug)]
pub(crate) struct Document {
    pub program: Program,
    /// One for each of the program's segments.
    layouts: Vec<Layout>,
}

impl Document {
    /// Gives `None` if no key or string holds an action.
    pub fn parse(document: &Json, stage: Stage) -> Result<Option<Self>, Error> {
        if !Self::mentions(document, stage.delimiters().0)? {
            return Ok(None);
        }
        let mut source = Source {
            stage,
            segments: Vec::new(),
            layouts: Vec::new(),
        };
        write::write(document, &mut source);
        Ok(Some(Self {
            program: Program::parse(source.segments, stage)?,
            layouts: source.layouts,
        }))
    }

    pub fn mentions(document: &Json, text: &str) -> Result<bool, Error> {
        let mut found = false;
        let mut pending = vec![(document, 0)];
        while let Some((value, depth)) = pending.pop() {
            match value {
                _ if depth > DATA_DEPTH => return Err(Error::new(Limit::DataDepth, None)),
                Json::String(string) => found |= string.contains(text),
                Json::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Json::Object(fields) => {
                    found |= fields.keys().any(|key| key.contains(text));
                    pending.extend(fields.values().map(|value| (value, depth + 1)));
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// Gives the document with a marker wherever an action printed, and what each stands for.
    pub fn run(&self, context: Traced, env: &Env) -> Result<(Json, Pieces), Error> {
        let mut output = YamlOutput::new(&self.layouts, &env.budget);
        exec::run(&self.program, context, env, &mut output)?;
        let (text, pieces) = output.finish();
        // The parser's own message would speak of text that the author never sees, and may quote it.
        let document =
            super::parse(&text).map_err(|_| Error::new(Fault::usage(BROKEN_STRUCTURE), None))?;
        Ok((document, pieces))
    }
}

const BROKEN_STRUCTURE: &str = "the template's output is not valid YAML; check toLiteral values, trim markers at the start of a multi-line field, and blocks that span fields";

struct Source {
    stage: Stage,
    segments: Vec<Segment>,
    layouts: Vec<Layout>,
}

impl Source {
    fn field(&mut self, text: String, layout: Layout, slot: Slot) {
        let first_line = usize::from(!matches!(layout, Layout::Block { .. }));
        self.segments.push(Segment {
            text,
            field: Some(slot.path.to_owned()),
            first_line,
        });
        self.layouts.push(layout);
    }
}

impl Writer for Source {
    fn syntax(&mut self, text: &str) {
        match self.segments.last_mut() {
            Some(last) if last.field.is_none() => last.text.push_str(text),
            _ => {
                self.segments.push(Segment {
                    text: text.to_owned(),
                    field: None,
                    first_line: 1,
                });
                self.layouts.push(Layout::Bare);
            }
        }
    }

    fn string(&mut self, text: &str, slot: Slot) {
        if !text.contains(self.stage.delimiters().0) {
            self.syntax(&write::double_quoted(text));
        } else if slot.role == Role::MappingValue && is_typed(text.trim(), self.stage) {
            self.field(text.trim().to_owned(), Layout::Bare, slot);
        } else if let Some((header, lines)) = write::block(text, slot.role) {
            self.syntax(&header);
            // The header's line break is part of the field, for a leading `{{-` to remove.
            let lines = format!("\n{}", unquote_typed_values(lines, self.stage));
            self.field(
                lines,
                Layout::Block {
                    indent: slot.indent,
                },
                slot,
            );
        } else {
            self.syntax("\"");
            self.field(unquote_typed_values(text, self.stage), Layout::Quoted, slot);
            self.syntax("\"");
        }
    }
}
