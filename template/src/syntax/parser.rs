use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::lexer::{Lexeme, Token};
use super::{
    Command, Constant, Definition, Node, Operand, Pipeline, Position, Program, Resolver, Segment,
    Target, Term,
};
use crate::error::{Error, Fault};
use crate::limits::{self, Limit};
use crate::value::Origin;

pub(super) fn parse(
    segments: Vec<Segment>,
    lexemes: Vec<Lexeme>,
    resolve: Resolver,
) -> Result<Program, Error> {
    let mut parser = Parser {
        segments: &segments,
        lexemes: &lexemes,
        resolve,
        position: Position::default(),
        action: Position::default(),
        indents: false,
        depth: 0,
        scope: Scope::new(),
        definitions: HashMap::new(),
        root_fields: HashSet::new(),
    };
    let body = match parser.nodes()? {
        (body, Ending::Source) => body,
        (_, Ending::Else) => return parser.fail("this else belongs to no block"),
        (_, Ending::End) => return parser.fail("this end closes no block"),
    };
    let Parser {
        scope,
        definitions,
        root_fields,
        ..
    } = parser;
    let main = Definition {
        body,
        slots: scope.slots,
    };
    let is_dot = |token: &Token| match token {
        Token::Variable(name) => &**name == "$",
        token => matches!(token, Token::Dot),
    };
    let passes_dot = lexemes.iter().any(|lexeme| is_dot(&lexeme.token));
    let is_field = |token: &Token| matches!(token, Token::Field(_));
    let reads_dot = passes_dot || lexemes.iter().any(|lexeme| is_field(&lexeme.token));
    Ok(Program {
        segments,
        main,
        definitions,
        root_fields,
        reads_dot,
        passes_dot,
    })
}

/// The variables of one definition. Each declaration has a slot of its own.
struct Scope<'a> {
    visible: HashMap<&'a str, usize>,
    /// What each declaration hid, to restore when its block ends.
    hidden: Vec<(&'a str, Option<usize>)>,
    slots: usize,
    loops: usize,
}

impl<'a> Scope<'a> {
    fn new() -> Self {
        Self {
            visible: HashMap::from([("$", 0)]),
            hidden: Vec::new(),
            slots: 1,
            loops: 0,
        }
    }

    fn declare(&mut self, name: &'a str) -> usize {
        self.hidden
            .push((name, self.visible.insert(name, self.slots)));
        self.slots += 1;
        self.slots - 1
    }

    fn restore(&mut self, mark: usize) {
        for (name, slot) in self.hidden.drain(mark..).rev() {
            match slot {
                Some(slot) => self.visible.insert(name, slot),
                None => self.visible.remove(name),
            };
        }
    }
}

/// What stopped a run of nodes.
#[derive(PartialEq)]
enum Ending {
    Source,
    /// The rest of the action is still unread.
    Else,
    End,
}

struct Parser<'a> {
    segments: &'a [Segment],
    lexemes: &'a [Lexeme],
    resolve: Resolver<'a>,
    /// Of the last token read.
    position: Position,
    /// Of the current action's left delimiter.
    action: Position,
    indents: bool,
    depth: usize,
    scope: Scope<'a>,
    definitions: HashMap<Arc<str>, Definition>,
    root_fields: HashSet<Box<str>>,
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, message: impl Into<String>) -> Result<T, Error> {
        Err(self.position.error(self.segments, Fault::usage(message)))
    }

    fn peek(&self, ahead: usize) -> Option<&'a Token> {
        self.lexemes.get(ahead).map(|lexeme| &lexeme.token)
    }

    fn next(&mut self) -> Option<&'a Token> {
        let lexeme = self.lexemes.split_off_first()?;
        self.position = lexeme.position;
        Some(&lexeme.token)
    }

    fn accept(&mut self, token: &Token) -> bool {
        self.peek(0) == Some(token) && self.next().is_some()
    }

    fn close(&mut self) -> Result<(), Error> {
        match self.next() {
            Some(Token::Close) => Ok(()),
            Some(Token::RightParen) => self.fail("this parenthesis closes nothing"),
            _ => self.fail("expected the end of the action"),
        }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == limits::NESTING {
            return Err(self.position.error(self.segments, Limit::Nesting));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Ending), Error> {
        let mut nodes = Vec::new();
        while let Some(token) = self.next() {
            if let Token::Text(range) = token {
                nodes.push(Node::Text {
                    segment: self.position.segment,
                    range: range.clone(),
                });
                continue;
            }
            self.action = self.position;
            let keyword = match self.peek(0) {
                Some(Token::Word(word)) if KEYWORDS.contains(&&**word) => &**word,
                _ => {
                    self.indents = false;
                    let pipeline = self.closed_pipeline(1)?;
                    nodes.push(Node::Action {
                        pipeline,
                        indents: self.indents,
                    });
                    continue;
                }
            };
            self.next();
            match keyword {
                "else" => return Ok((nodes, Ending::Else)),
                "end" => return self.close().map(|()| (nodes, Ending::End)),
                _ => nodes.extend(self.nested(|parser| parser.control(keyword))?),
            }
        }
        Ok((nodes, Ending::Source))
    }

    fn control(&mut self, keyword: &str) -> Result<Option<Node>, Error> {
        let (start, mark) = (self.position, self.scope.hidden.len());
        let node = match keyword {
            "if" | "with" => self.branch(keyword, start)?,
            "range" => self.range(start)?,
            "break" | "continue" if self.scope.loops == 0 => {
                return self.fail(format!("{keyword} is outside any range"));
            }
            "break" => self.close().map(|()| Node::Break)?,
            "continue" => self.close().map(|()| Node::Continue)?,
            "define" if self.depth > 1 => return self.fail("define cannot be inside a block"),
            "define" => {
                let name = self.template_name()?;
                self.close()?;
                return self.define(name, start).map(|()| None);
            }
            _ => {
                let name = self.template_name()?;
                let bare = keyword == "template" && self.accept(&Token::Close);
                let argument = if bare {
                    None
                } else {
                    Some(self.closed_pipeline(1)?)
                };
                if keyword == "block" {
                    self.define(name.clone(), start)?;
                }
                Node::Template {
                    position: start,
                    name,
                    argument,
                }
            }
        };
        self.scope.restore(mark);
        Ok(Some(node))
    }

    /// The nodes up to `else` or `end`.
    fn body(&mut self, start: Position) -> Result<(Vec<Node>, Ending), Error> {
        let mark = self.scope.hidden.len();
        let (nodes, ending) = self.nodes()?;
        self.scope.restore(mark);
        if ending == Ending::Source {
            self.position = start;
            return self.fail("this block has no end");
        }
        Ok((nodes, ending))
    }

    fn last_body(&mut self, start: Position) -> Result<Vec<Node>, Error> {
        match self.body(start)? {
            (nodes, Ending::End) => Ok(nodes),
            _ => self.fail("expected end, not else"),
        }
    }

    fn otherwise(&mut self, ending: Ending, start: Position) -> Result<Vec<Node>, Error> {
        if ending == Ending::End {
            return Ok(Vec::new());
        }
        self.close()?;
        self.last_body(start)
    }

    fn branch(&mut self, keyword: &str, start: Position) -> Result<Node, Error> {
        let mut arms = Vec::new();
        loop {
            let condition = self.closed_pipeline(1)?;
            let (body, ending) = self.body(start)?;
            arms.push((condition, body));
            if ending == Ending::End || !self.accept(&Token::Word(keyword.into())) {
                let otherwise = self.otherwise(ending, start)?;
                return Ok(Node::Branch {
                    arms,
                    sets_dot: keyword == "with",
                    otherwise,
                });
            }
        }
    }

    fn range(&mut self, start: Position) -> Result<Node, Error> {
        let pipeline = self.closed_pipeline(2)?;
        self.scope.loops += 1;
        let (body, ending) = self.body(start)?;
        self.scope.loops -= 1;
        Ok(Node::Range {
            pipeline,
            body,
            otherwise: self.otherwise(ending, start)?,
        })
    }

    fn template_name(&mut self) -> Result<Arc<str>, Error> {
        match self.next() {
            Some(Token::Constant(Constant::Str(name), origin)) if *origin != Origin::Secret => {
                Ok(name.clone())
            }
            _ => self.fail("expected a template's name in quotes"),
        }
    }

    fn define(&mut self, name: Arc<str>, start: Position) -> Result<(), Error> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let body = self.last_body(start)?;
        let slots = std::mem::replace(&mut self.scope, outer).slots;
        if self
            .definitions
            .insert(name.clone(), Definition { body, slots })
            .is_some()
        {
            self.position = start;
            return self.fail(format!("the template {name:?} is defined twice"));
        }
        Ok(())
    }

    fn closed_pipeline(&mut self, most_targets: usize) -> Result<Pipeline, Error> {
        let pipeline = self.pipeline(most_targets)?;
        self.close().map(|()| pipeline)
    }

    fn pipeline(&mut self, most_targets: usize) -> Result<Pipeline, Error> {
        let position = self
            .lexemes
            .first()
            .map_or(self.position, |lexeme| lexeme.position);
        let mut names = Vec::new();
        let mut declares = false;
        while let (Some(Token::Variable(name)), Some(after)) = (self.peek(0), self.peek(1))
            && matches!(after, Token::Comma | Token::Declare | Token::Assign)
        {
            names.push(&**name);
            self.next();
            self.next();
            declares = *after == Token::Declare;
            if *after != Token::Comma {
                break;
            }
            let second = matches!(
                (self.peek(0), self.peek(1)),
                (
                    Some(Token::Variable(_)),
                    Some(Token::Declare | Token::Assign)
                )
            );
            if most_targets < 2 || !second {
                return self.fail("only range sets two variables, as in $key, $value := …");
            }
        }
        let mut commands = vec![self.command(false)?];
        while self.accept(&Token::Pipe) && !self.at_pipeline_end() {
            commands.push(self.command(true)?);
        }
        let target = |name: &'a str| match self.scope.visible.get(name) {
            _ if declares => Target::Slot(self.scope.declare(name)),
            Some(slot) => Target::Slot(*slot),
            None => Target::Undeclared(name.into()),
        };
        Ok(Pipeline {
            position,
            targets: names.into_iter().map(target).collect(),
            commands,
        })
    }

    fn at_pipeline_end(&self) -> bool {
        matches!(self.peek(0), Some(Token::Close | Token::RightParen) | None)
    }

    fn command(&mut self, piped: bool) -> Result<Command, Error> {
        let head = self.operand()?;
        if piped && head.fields.is_empty() && matches!(head.term, Term::Constant(..) | Term::Dot) {
            return self.fail("a value can only be piped into a function");
        }
        let mut arguments = Vec::new();
        while !self.at_pipeline_end() && self.peek(0) != Some(&Token::Pipe) {
            if !self.lexemes[0].spaced {
                self.next();
                return self.fail("expected a space, a pipe or the end of the action");
            }
            arguments.push(self.operand()?);
        }
        match head.term {
            Term::Function(function) if function.name == "autoindent" => {
                if !piped || !arguments.is_empty() || self.peek(0) != Some(&Token::Close) {
                    return self.fail("autoindent must come last, after a pipe");
                }
                let term = Term::Constant(Constant::Int(self.action_indent()), Origin::Authored);
                arguments.push(Operand {
                    position: head.position,
                    term,
                    fields: Vec::new(),
                });
            }
            Term::Function(function) => {
                self.indents |= matches!(function.name, "indent" | "nindent");
            }
            _ => {}
        }
        Ok(Command { head, arguments })
    }

    /// The run of spaces before the current action or its opening quote.
    fn action_indent(&self) -> i64 {
        let before = &self.segments[self.action.segment].text[..self.action.offset];
        let before = before.strip_suffix(['\'', '"']).unwrap_or(before);
        (before.len() - before.trim_end_matches(' ').len()) as i64
    }

    fn operand(&mut self) -> Result<Operand, Error> {
        let token = self.next();
        let position = self.position;
        let mut fields = Vec::new();
        let term = match token {
            Some(Token::Constant(constant, origin)) => Term::Constant(constant.clone(), *origin),
            Some(Token::Dot) => Term::Dot,
            Some(Token::Field(name)) => {
                fields.push(name.clone());
                Term::Dot
            }
            Some(Token::Variable(name)) => match self.scope.visible.get(&**name) {
                Some(slot) => Term::Variable(*slot),
                None => return self.fail(format!("the variable {name} is not declared")),
            },
            Some(Token::Word(name)) => Term::Function(
                (self.resolve)(name).map_err(|fault| position.error(self.segments, fault))?,
            ),
            Some(Token::LeftParen) => {
                let pipeline = self.nested(|parser| parser.pipeline(1))?;
                if !self.accept(&Token::RightParen) {
                    self.position = position;
                    return self.fail("this parenthesis is not closed");
                }
                Term::Group(Box::new(pipeline))
            }
            _ => return self.fail("expected a value"),
        };
        while let Some(Lexeme {
            token: Token::Field(name),
            spaced: false,
            ..
        }) = self.lexemes.first()
        {
            self.next();
            if matches!(token, Some(Token::Constant(..) | Token::Dot)) {
                return self.fail("a literal has no fields");
            }
            fields.push(name.clone());
        }
        if let (Term::Dot | Term::Variable(_), Some(first)) = (&term, fields.first()) {
            self.root_fields.insert(first.clone());
        }
        Ok(Operand {
            position,
            term,
            fields,
        })
    }
}

const KEYWORDS: [&str; 10] = [
    "if", "with", "range", "else", "end", "break", "continue", "define", "block", "template",
];
