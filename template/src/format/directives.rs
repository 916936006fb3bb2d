//! Reads the `%` directives of a format.

use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) struct Spec {
    pub verb: char,
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub sharp: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Spec {
    pub const PLAIN: Self = Self {
        verb: 'v',
        left: false,
        plus: false,
        space: false,
        sharp: false,
        zero: false,
        width: 0,
        precision: None,
    };

    pub fn go_syntax(self) -> bool {
        self.sharp && self.verb == 'v'
    }
}

pub(super) struct Directives<'a> {
    pub rest: &'a str,
    pub values: &'a [Value],
    pub next: usize,
    pub reordered: bool,
    pub bad_index: bool,
}

impl Directives<'_> {
    /// Rust's formatter takes no more.
    const MOST_DIGITS: usize = u16::MAX as usize - 1;

    fn accept(&mut self, character: char) -> bool {
        self.rest
            .strip_prefix(character)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn spec(&mut self, out: &mut String) -> Option<Spec> {
        let mut spec = Spec::PLAIN;
        self.bad_index = false;
        loop {
            match self.rest.chars().next()? {
                '-' => spec.left = true,
                '+' => spec.plus = true,
                ' ' => spec.space = true,
                '#' => spec.sharp = true,
                '0' => spec.zero = true,
                _ => break,
            }
            self.rest = &self.rest[1..];
        }
        let width = self.amount(out, "%!(BADWIDTH)").unwrap_or(0);
        spec.left |= width < 0;
        spec.width = width.unsigned_abs() as usize;
        if self.accept('.') {
            spec.precision = self
                .amount(out, "%!(BADPREC)")
                .and_then(|digits| digits.try_into().ok());
        }
        self.index();
        spec.verb = self.rest.chars().next()?;
        self.accept(spec.verb);
        Some(spec)
    }

    fn digits(&mut self) -> Option<i64> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        if digits.is_empty() {
            Some(0)
        } else {
            digits.parse().ok()
        }
    }

    fn index(&mut self) {
        if self.accept('[') {
            self.reordered = true;
            let index = self
                .digits()
                .filter(|index| (1..=self.values.len() as i64).contains(index));
            match (index, self.accept(']')) {
                (Some(index), true) => self.next = index as usize - 1,
                _ => self.bad_index = true,
            }
        }
    }

    fn amount(&mut self, out: &mut String, complaint: &str) -> Option<i64> {
        self.index();
        let amount = if self.accept('*') {
            let value = self.values.get(self.next);
            self.next += usize::from(value.is_some());
            if let Some(Value::Int(amount)) = value {
                Some(*amount)
            } else {
                None
            }
        } else {
            self.digits()
        };
        let amount = amount.filter(|amount| amount.unsigned_abs() <= Self::MOST_DIGITS as u64);
        if amount.is_none() {
            out.push_str(complaint);
        }
        amount
    }
}
