//! How a function is declared, and how it gets its arguments.

use std::cell::Cell;
use std::fmt;

use super::{Outcome, Time, Version};
use crate::env::Env;
use crate::error::Fault;
use crate::exec::Traced;
use crate::format;
use crate::limits::{Budget, check_text};
use crate::value::{Map, Origin, Value, not_text};

type Body = fn(&Call) -> Outcome;

pub(crate) struct Function {
    pub name: &'static str,
    /// `and` and `or` return the first argument with this truth, leaving the rest unevaluated.
    pub stops_at: Option<bool>,
    aliases: &'static [&'static str],
    arity: usize,
    variadic: bool,
    body: Body,
}

impl Function {
    pub const fn new(name: &'static str, arity: usize, body: Body) -> Self {
        Self {
            name,
            stops_at: None,
            aliases: &[],
            arity,
            variadic: false,
            body,
        }
    }

    pub const fn variadic(name: &'static str, least: usize, body: Body) -> Self {
        Self {
            variadic: true,
            ..Self::new(name, least, body)
        }
    }

    pub const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn stopping_at(self, truth: bool) -> Self {
        Self {
            stops_at: Some(truth),
            ..self
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn call(&self, arguments: &[Value], origin: Origin, env: &Env) -> Result<Traced, Fault> {
        let call = Call {
            arguments,
            env,
            budget: &env.budget,
            origin: Cell::new(origin),
        };
        match self.run(&call) {
            Ok(value) => Ok(Traced {
                value,
                origin: call.origin.get(),
            }),
            Err(fault) => Err(fault.in_function(self.name, origin == Origin::Secret)),
        }
    }

    fn run(&self, call: &Call) -> Outcome {
        let given = call.arguments.len();
        if given < self.arity || (given > self.arity && !self.variadic) {
            let least = if self.variadic { "at least " } else { "" };
            return Err(Fault::Usage(format!(
                "wrong number of arguments: want {least}{}, got {given}",
                self.arity
            )));
        }
        let value = (self.body)(call)?;
        match &value {
            Value::List(list) => call.budget.elements(list.len())?,
            Value::Str(_) | Value::Binary(_) => {
                let length = value.len().unwrap_or(0);
                check_text(length)?;
                call.budget.bytes(length)?;
            }
            _ => {}
        }
        Ok(value)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The accessors convert nothing, as in Go, and charge the budget for the text they hand out.
pub(crate) struct Call<'a> {
    pub arguments: &'a [Value],
    pub env: &'a Env<'a>,
    pub budget: &'a Budget,
    origin: Cell<Origin>,
}

impl<'a> Call<'a> {
    /// Gives the result at least this origin.
    pub fn raise_origin(&self, origin: Origin) {
        self.origin.update(|current| current.max(origin));
        self.env.note_origin(origin);
    }

    /// To be called before values are put into an existing map.
    pub fn will_store(&self, map: &Map) {
        self.env.note_stored(map, self.origin.get());
    }

    pub fn mismatch(&self, index: usize, wanted: &str) -> Fault {
        Fault::Usage(format!(
            "argument {} must be {wanted}, not {}",
            index + 1,
            self.arguments[index].describe()
        ))
    }

    pub fn last(&self) -> usize {
        self.arguments.len() - 1
    }

    pub fn bytes(&self, index: usize) -> Result<&'a [u8], Fault> {
        let bytes = self.arguments[index]
            .bytes()
            .ok_or_else(|| self.mismatch(index, "a string"))?;
        self.budget.bytes(bytes.len())?;
        Ok(bytes)
    }

    pub fn str(&self, index: usize) -> Result<&'a str, Fault> {
        self.bytes(index)?;
        match &self.arguments[index] {
            Value::Str(text) => Ok(text),
            _ => Err(not_text()),
        }
    }

    pub fn strs_from(&self, start: usize) -> Result<Vec<&'a str>, Fault> {
        (start..self.arguments.len())
            .map(|index| self.str(index))
            .collect()
    }

    /// Any value, as `print` shows it.
    pub fn text(&self, value: &Value) -> Result<String, Fault> {
        let text = format::display(value, self.budget)?;
        self.budget.bytes(text.len())?;
        Ok(text)
    }

    pub fn int(&self, index: usize) -> Result<i64, Fault> {
        match self.arguments[index] {
            Value::Int(number) | Value::Duration(number) => Ok(number),
            Value::Float(number) if number.fract() == 0.0 => Ok(number as i64),
            _ => Err(self.mismatch(index, "an integer")),
        }
    }

    pub fn count(&self, index: usize) -> Result<usize, Fault> {
        usize::try_from(self.int(index)?)
            .map_err(|_| Fault::Usage(format!("argument {} must not be negative", index + 1)))
    }

    pub fn bool(&self, index: usize) -> Result<bool, Fault> {
        match self.arguments[index] {
            Value::Bool(value) => Ok(value),
            _ => Err(self.mismatch(index, "a boolean")),
        }
    }

    pub fn list(&self, index: usize) -> Result<&'a [Value], Fault> {
        match &self.arguments[index] {
            Value::List(list) => Ok(list),
            _ => Err(self.mismatch(index, "a list")),
        }
    }

    /// A missing value is an empty map.
    pub fn map(&self, index: usize) -> Result<Map, Fault> {
        match &self.arguments[index] {
            Value::Map(map) => Ok(map.clone()),
            Value::Nil => Ok(Map::default()),
            _ => Err(self.mismatch(index, "a map")),
        }
    }

    pub fn time(&self, index: usize) -> Result<&'a Time, Fault> {
        match &self.arguments[index] {
            Value::Time(time) => Ok(time),
            _ => Err(self.mismatch(index, "a time")),
        }
    }

    pub fn version(&self, index: usize) -> Result<&'a Version, Fault> {
        match &self.arguments[index] {
            Value::Version(version) => Ok(version),
            _ => Err(self.mismatch(index, "a version")),
        }
    }

    /// Collects a list whose length is not known beforehand, paying as it grows.
    pub fn collect<T: Into<Value>>(&self, items: impl IntoIterator<Item = T>) -> Outcome {
        items
            .into_iter()
            .map(|item| Ok(self.budget.elements(2).map(|()| item)?))
            .collect()
    }
}
