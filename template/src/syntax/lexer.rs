//! Splits source into tokens. Its errors quote at most one character, since source may hold seals.

use std::ops::Range;

use super::{Constant, Position, Segment, literal};
use crate::env::Stage;
use crate::error::{Error, Fault};
use crate::sealed::{self, Unsealed};
use crate::value::Origin;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Text(Range<usize>),
    Open,
    Close,
    Word(Box<str>),
    Field(Box<str>),
    Variable(Box<str>),
    Constant(Constant, Origin),
    Dot,
    Pipe,
    Comma,
    Declare,
    Assign,
    LeftParen,
    RightParen,
}

#[derive(Debug)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub position: Position,
    /// Whether white space comes before it: `$a.b` is one operand and `$a .b` is two.
    pub spaced: bool,
}

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(crate) fn tokenize(segments: &[Segment], stage: Stage) -> Result<Vec<Lexeme>, Error> {
    let mut lexemes = Vec::new();
    for (index, segment) in segments.iter().enumerate() {
        let mut lexer = Lexer {
            source: &segment.text,
            position: Position {
                segment: index,
                offset: 0,
            },
            stage,
            lexemes: &mut lexemes,
        };
        if segment.field.is_none() {
            lexer.text(segment.text.len());
        } else if let Err(message) = lexer.run() {
            return Err(lexer.position.error(segments, Fault::Usage(message)));
        }
    }
    Ok(lexemes)
}

struct Lexer<'a> {
    source: &'a str,
    position: Position,
    stage: Stage,
    lexemes: &'a mut Vec<Lexeme>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.position.offset..]
    }

    fn advance_to(&mut self, rest: &str) {
        self.position.offset = self.source.len() - rest.len();
    }

    fn push(&mut self, token: Token, spaced: bool) {
        self.lexemes.push(Lexeme {
            token,
            position: self.position,
            spaced,
        });
    }

    fn text(&mut self, length: usize) {
        if length > 0 {
            let start = self.position.offset;
            self.push(Token::Text(start..start + length), false);
        }
    }

    fn run(&mut self) -> Result<(), String> {
        let (left, _) = self.stage.delimiters();
        while let Some(start) = self.rest().find(left) {
            let (text, action) = self.rest().split_at(start);
            let inside = &action[left.len()..];
            let trimmed = inside
                .strip_prefix('-')
                .and_then(|rest| rest.strip_prefix(SPACE));
            self.text(if trimmed.is_some() {
                text.trim_end_matches(SPACE).len()
            } else {
                start
            });
            self.advance_to(action);
            if let Some(Unsealed {
                text,
                origin,
                length,
            }) = sealed::unseal(action)
            {
                self.push(Token::Open, false);
                self.push(Token::Constant(Constant::Str(text.into()), origin), false);
                self.push(Token::Close, false);
                self.position.offset += length;
                continue;
            }
            let inside = trimmed.unwrap_or(inside);
            match inside.strip_prefix("/*") {
                Some(comment) => self.comment(comment)?,
                None => self.action(inside)?,
            }
        }
        self.text(self.rest().len());
        Ok(())
    }

    /// What follows the right delimiter that `source` starts with, trimmed if it asks for that.
    fn after_close(&self, source: &'a str) -> Option<&'a str> {
        let (_, right) = self.stage.delimiters();
        match source
            .strip_prefix(SPACE)
            .and_then(|rest| rest.strip_prefix('-'))
        {
            Some(rest) => Some(rest.strip_prefix(right)?.trim_start_matches(SPACE)),
            None => source.strip_prefix(right),
        }
    }

    fn comment(&mut self, comment: &'a str) -> Result<(), String> {
        let (_, rest) = comment
            .split_once("*/")
            .ok_or("the comment is not closed")?;
        let rest = self
            .after_close(rest)
            .ok_or("a comment must end right at the closing delimiter")?;
        self.advance_to(rest);
        Ok(())
    }

    fn action(&mut self, inside: &'a str) -> Result<(), String> {
        let start = self.position;
        self.push(Token::Open, false);
        self.advance_to(inside);
        let mut spaced = false;
        loop {
            let rest = self.rest();
            if let Some(after) = self.after_close(rest) {
                self.push(Token::Close, spaced);
                self.advance_to(after);
                return Ok(());
            }
            if rest.is_empty() {
                self.position = start;
                return Err(format!(
                    "the action is not closed with {}",
                    self.stage.delimiters().1
                ));
            }
            if rest.starts_with(SPACE) {
                self.position.offset += 1;
                spaced = true;
                continue;
            }
            self.position.offset += match sealed::unseal(rest) {
                Some(unsealed) => self.sealed_arguments(&unsealed, spaced)?,
                None => {
                    let (token, length) = token(rest)?;
                    self.push(token, spaced);
                    length
                }
            };
            spaced = false;
        }
    }

    /// Outside quotes, what the hub looked up may be literals and nothing else.
    fn sealed_arguments(&mut self, unsealed: &Unsealed, mut spaced: bool) -> Result<usize, String> {
        let mut rest = unsealed.text.trim_matches(SPACE);
        while !rest.is_empty() {
            let Some(Ok((constant, _, length))) = literal::read(rest) else {
                return Err(
                    "a value from the hub cannot be template code; put it in quotes".into(),
                );
            };
            self.push(Token::Constant(constant, unsealed.origin), spaced);
            rest = rest[length..].trim_start_matches(SPACE);
            spaced = true;
        }
        Ok(unsealed.length)
    }
}

fn token(source: &str) -> Result<(Token, usize), String> {
    if let Some(literal) = literal::read(source) {
        let (constant, origin, length) = literal?;
        return Ok((Token::Constant(constant, origin), length));
    }
    let first = source.chars().next().unwrap_or_default();
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let tail = &source[first.len_utf8()..];
    let length = source.len() - tail.trim_start_matches(in_name).len();
    let name = &source[..length];
    let token = match first {
        '|' => return Ok((Token::Pipe, 1)),
        ',' => return Ok((Token::Comma, 1)),
        '=' => return Ok((Token::Assign, 1)),
        '(' => return Ok((Token::LeftParen, 1)),
        ')' => return Ok((Token::RightParen, 1)),
        ':' if tail.starts_with('=') => return Ok((Token::Declare, 2)),
        '.' if length == 1 => Token::Dot,
        '.' => Token::Field(name[1..].into()),
        '$' => Token::Variable(name.into()),
        _ if in_name(first) => Token::Word(name.into()),
        _ => return Err(format!("unexpected {first:?} in the action")),
    };
    if source[length..].starts_with('-') {
        return Err("a name cannot hold '-'; read such a key with index".into());
    }
    Ok((token, length))
}
