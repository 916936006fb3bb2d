//! From source to a tree in which functions and variables are already resolved.

mod lexer;
mod literal;
mod parser;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

pub(crate) use lexer::{Token, tokenize};
pub(crate) use literal::parse_integer;

use crate::env::Stage;
use crate::error::{Error, Fault, Place};
use crate::functions::{self, Function};
use crate::limits::{self, Limit};
use crate::value::Origin;

/// A stretch of source. A block may span segments, but an action may not.
#[derive(Debug)]
pub(crate) struct Segment {
    pub text: String,
    /// The path of the field that it is. `None` for text that is copied without being parsed.
    pub field: Option<String>,
    /// The number of its first line.
    pub first_line: usize,
}

impl Segment {
    pub fn whole(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            field: Some(String::new()),
            first_line: 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub segment: usize,
    pub offset: usize,
}

impl Position {
    pub fn error(self, segments: &[Segment], fault: impl Into<Fault>) -> Error {
        let place = segments.get(self.segment).map(|segment| {
            let before = &segment.text[..self.offset];
            let line = before.rsplit('\n').next().unwrap_or_default();
            Place {
                field: segment.field.clone().unwrap_or_default(),
                line: segment.first_line + before.matches('\n').count(),
                column: line.chars().count() + 1,
            }
        });
        Error::new(fault, place)
    }
}

#[derive(Debug)]
pub(crate) struct Program {
    pub segments: Vec<Segment>,
    pub main: Definition,
    pub definitions: HashMap<Arc<str>, Definition>,
    /// Every name that follows `.` or a variable.
    pub root_fields: HashSet<Box<str>>,
    /// Whether `.` or `$` appears at all.
    pub reads_dot: bool,
    /// Whether either is used whole, so that `root_fields` may not be all that is read of it.
    pub passes_dot: bool,
}

pub(crate) type Resolver<'a> = &'a dyn Fn(&str) -> Result<&'static Function, Fault>;

impl Program {
    pub fn parse(segments: Vec<Segment>, stage: Stage) -> Result<Self, Error> {
        Self::parse_with(segments, stage, &|name| functions::resolve(name, stage))
    }

    pub fn parse_with(
        segments: Vec<Segment>,
        stage: Stage,
        resolve: Resolver,
    ) -> Result<Self, Error> {
        if segments
            .iter()
            .map(|segment| segment.text.len())
            .sum::<usize>()
            > limits::SOURCE_BYTES
        {
            return Err(Error::new(Limit::Source, None));
        }
        let tokens = tokenize(&segments, stage)?;
        parser::parse(segments, tokens, resolve)
    }
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub body: Vec<Node>,
    /// How many variables it declares, counting `$`.
    pub slots: usize,
}

#[derive(Debug)]
pub(crate) enum Node {
    Text {
        segment: usize,
        range: Range<usize>,
    },
    /// `indents`: the action calls `indent` or `nindent`.
    Action {
        pipeline: Pipeline,
        indents: bool,
    },
    /// `if` or `with`, and the `else if` or `else with` arms that follow it.
    Branch {
        arms: Vec<(Pipeline, Vec<Node>)>,
        sets_dot: bool,
        otherwise: Vec<Node>,
    },
    Range {
        pipeline: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        position: Position,
        name: Arc<str>,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub position: Position,
    /// The variables that receive the result.
    pub targets: Vec<Target>,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub(crate) enum Target {
    Slot(usize),
    /// Go reports an assignment to an undeclared variable only when it runs.
    Undeclared(Box<str>),
}

#[derive(Debug)]
pub(crate) struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

#[derive(Debug)]
pub(crate) struct Operand {
    pub position: Position,
    pub term: Term,
    pub fields: Vec<Box<str>>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Dot,
    Variable(usize),
    Constant(Constant, Origin),
    Function(&'static Function),
    Group(Box<Pipeline>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constant {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Arc<str>),
}
