//! Sprig's string functions. Lengths and offsets count bytes, as in Go.

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::format;
use crate::limits::{Limit, check_text};
use crate::value::{Map, MapKind, Value};

pub(super) const FUNCTIONS: &[F] = &[
    F::new("hello", 0, |_| Ok("Hello!".into())),
    F::new("toString", 1, |c| Ok(c.text(&c.arguments[0])?.into())),
    F::new("trim", 1, |c| Ok(c.str(0)?.trim().into())),
    F::new("trimAll", 2, |c| {
        let cutset: std::collections::HashSet<char> = c.str(0)?.chars().collect();
        Ok(c.str(1)?
            .trim_matches(|character| cutset.contains(&character))
            .into())
    })
    .also(&["trimall"]),
    F::new("trimPrefix", 2, |c| {
        pair(c, |prefix, text| {
            text.strip_prefix(prefix).unwrap_or(text).into()
        })
    }),
    F::new("trimSuffix", 2, |c| {
        pair(c, |suffix, text| {
            text.strip_suffix(suffix).unwrap_or(text).into()
        })
    }),
    F::new("contains", 2, |c| {
        pair(c, |part, text| text.contains(part).into())
    }),
    F::new("hasPrefix", 2, |c| {
        pair(c, |prefix, text| text.starts_with(prefix).into())
    }),
    F::new("hasSuffix", 2, |c| {
        pair(c, |suffix, text| text.ends_with(suffix).into())
    }),
    F::new("nospace", 1, |c| {
        Ok(c.str(0)?.replace(char::is_whitespace, "").into())
    }),
    F::new("repeat", 2, |c| {
        let (count, text) = (c.count(0)?, c.str(1)?);
        check_text(count.saturating_mul(text.len()))?;
        Ok(text.repeat(count).into())
    }),
    F::new("replace", 3, |c| {
        Ok(replace(c.str(2)?, c.str(0)?, c.str(1)?)?.into())
    }),
    F::new("indent", 2, |c| Ok(indent(c.count(0)?, c.str(1)?)?.into())),
    F::new("nindent", 2, |c| {
        Ok(format!("\n{}", indent(c.count(0)?, c.str(1)?)?).into())
    }),
    F::new("trunc", 2, |c| {
        let (count, bytes) = (c.int(0)?, c.bytes(1)?);
        let kept = bytes.len().min(count.unsigned_abs() as usize);
        Ok(Value::from_bytes(if count < 0 {
            &bytes[bytes.len() - kept..]
        } else {
            &bytes[..kept]
        }))
    }),
    F::new("substr", 3, substring),
    F::new("plural", 3, |c| {
        Ok(c.str(usize::from(c.int(2)? != 1))?.into())
    }),
    F::variadic("cat", 0, |c| join(c, c.arguments, " ")),
    F::variadic("quote", 0, |c| quote_each(c, format::quote)),
    F::variadic("squote", 0, |c| quote_each(c, |text| format!("'{text}'"))),
    F::new("join", 2, |c| join(c, as_items(&c.arguments[1]), c.str(0)?)),
    F::new("toStrings", 1, |c| {
        c.collect(texts(c, as_items(&c.arguments[0]))?)
    }),
    F::new("sortAlpha", 1, |c| {
        let mut texts = texts(c, as_items(&c.arguments[0]))?;
        texts.sort();
        c.collect(texts)
    }),
    F::new("splitList", 2, |c| {
        c.collect(split(c, c.str(0)?, usize::MAX, c.str(1)?)?)
    }),
    F::new("split", 2, |c| {
        Ok(numbered(split(c, c.str(0)?, usize::MAX, c.str(1)?)?))
    }),
    F::new("splitn", 3, |c| {
        let most = usize::try_from(c.int(1)?).unwrap_or(usize::MAX);
        Ok(numbered(split(c, c.str(0)?, most, c.str(2)?)?))
    }),
];

fn pair(call: &Call, apply: fn(&str, &str) -> Value) -> Outcome {
    Ok(apply(call.str(0)?, call.str(1)?))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String, Limit> {
    check_text(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

pub(super) fn indent(columns: usize, text: &str) -> Result<String, Limit> {
    check_text(columns)?;
    let padding = " ".repeat(columns);
    let rest = replace(text, "\n", &format!("\n{padding}"))?;
    Ok(padding + &rest)
}

fn substring(call: &Call) -> Outcome {
    let (start, end, bytes) = (call.int(0)?, call.int(1)?, call.bytes(2)?);
    let end = usize::try_from(end).ok().filter(|end| *end <= bytes.len());
    let part = match usize::try_from(start) {
        Ok(start) => bytes.get(start..end.unwrap_or(bytes.len())),
        Err(_) => end.map(|end| &bytes[..end]),
    };
    part.map(Value::from_bytes)
        .ok_or_else(|| Fault::usage("the range is out of bounds"))
}

/// A value that is no list counts as a list of one.
fn as_items(value: &Value) -> &[Value] {
    match value {
        Value::List(list) => list,
        other => std::slice::from_ref(other),
    }
}

fn texts(call: &Call, values: &[Value]) -> Result<Vec<String>, Fault> {
    call.budget.elements(values.len())?;
    values
        .iter()
        .filter(|value| !value.is_nil())
        .map(|value| call.text(value))
        .collect()
}

fn join(call: &Call, values: &[Value], separator: &str) -> Outcome {
    call.budget.elements(values.len())?;
    Ok(format::join(
        values.iter().filter(|value| !value.is_nil()),
        separator,
        call.budget,
    )?
    .into())
}

fn quote_each(call: &Call, quote: fn(&str) -> String) -> Outcome {
    Ok(texts(call, call.arguments)?
        .iter()
        .map(|text| quote(text))
        .collect::<Vec<_>>()
        .join(" ")
        .into())
}

fn split<'a>(
    call: &Call,
    separator: &str,
    most: usize,
    text: &'a str,
) -> Result<Vec<&'a str>, Limit> {
    call.budget
        .elements(text.matches(separator).take(most).count() * 3)?;
    if !separator.is_empty() {
        return Ok(text.splitn(most, separator).collect());
    }
    let mut starts = text
        .char_indices()
        .map(|(start, _)| start)
        .take(most)
        .peekable();
    let next = || Some(&text[starts.next()?..starts.peek().copied().unwrap_or(text.len())]);
    Ok(std::iter::from_fn(next).collect())
}

fn numbered(parts: Vec<&str>) -> Value {
    Map::of(
        MapKind::Strings,
        parts
            .into_iter()
            .enumerate()
            .map(|(index, part)| (format!("_{index}"), part)),
    )
    .into()
}
