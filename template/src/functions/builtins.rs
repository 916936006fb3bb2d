//! Go's own functions, and sprig's for defaults and types.

use std::cmp::Ordering;

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::format;
use crate::value::{MapKind, Value};

pub(super) const FUNCTIONS: &[F] = &[
    F::variadic("and", 1, |c| Ok(c.arguments[c.last()].clone())).stopping_at(false),
    F::variadic("or", 1, |c| Ok(c.arguments[c.last()].clone())).stopping_at(true),
    F::new("not", 1, |c| Ok((!c.arguments[0].is_true()).into())).also(&["empty"]),
    F::variadic("eq", 2, equals_any),
    F::new("ne", 2, |c| Ok((!equals_any(c)?.is_true()).into())),
    F::new("lt", 2, |c| {
        Ok(order(c)?.is_some_and(Ordering::is_lt).into())
    }),
    F::new("le", 2, |c| {
        Ok(order(c)?.is_some_and(Ordering::is_le).into())
    }),
    F::new("gt", 2, |c| {
        Ok(order(c)?.is_none_or(Ordering::is_gt).into())
    }),
    F::new("ge", 2, |c| {
        Ok(order(c)?.is_none_or(Ordering::is_ge).into())
    }),
    F::new("len", 1, |c| {
        c.arguments[0]
            .len()
            .map(Value::from)
            .ok_or_else(|| c.mismatch(0, "a string, list or map"))
    }),
    F::variadic("index", 1, index),
    F::variadic("call", 1, |c| Err(c.mismatch(0, "a function"))),
    F::variadic("print", 0, |c| {
        Ok(format::print(c.arguments, c.budget)?.into())
    }),
    F::variadic("println", 0, |c| {
        Ok((format::join(c.arguments, " ", c.budget)? + "\n").into())
    }),
    F::variadic("printf", 1, |c| {
        Ok(format::printf(c.str(0)?, &c.arguments[1..], c.budget)?.into())
    }),
    F::variadic("html", 0, |c| escape(c, html)),
    F::variadic("js", 0, |c| escape(c, javascript)),
    F::variadic("urlquery", 0, |c| {
        Ok(super::paths::query_escape(&printed(c)?).into())
    }),
    F::variadic("default", 1, |c| {
        Ok(c.arguments
            .get(1)
            .filter(|given| given.is_true())
            .unwrap_or(&c.arguments[0])
            .clone())
    }),
    F::variadic("coalesce", 0, |c| {
        Ok(c.arguments
            .iter()
            .find(|value| value.is_true())
            .cloned()
            .unwrap_or(Value::Nil))
    }),
    F::variadic("all", 0, |c| {
        Ok(c.arguments.iter().all(Value::is_true).into())
    }),
    F::variadic("any", 0, |c| {
        Ok(c.arguments.iter().any(Value::is_true).into())
    }),
    F::new("ternary", 3, |c| {
        Ok(c.arguments[usize::from(!c.bool(2)?)].clone())
    }),
    F::new("fail", 1, |c| Err(Fault::data(c.str(0)?))),
    F::new("deepEqual", 2, |c| {
        Ok(c.arguments[0].deep_equal(&c.arguments[1], c.budget)?.into())
    }),
    F::new("typeOf", 1, |c| Ok(c.arguments[0].type_name().into())),
    F::new("typeIs", 2, |c| {
        Ok(names_type(c.str(0)?, c.arguments[1].type_name()).into())
    }),
    F::new("typeIsLike", 2, |c| {
        let (wanted, actual) = (c.str(0)?, c.arguments[1].type_name());
        Ok((names_type(wanted, actual) || actual.strip_prefix('*') == Some(wanted)).into())
    }),
    F::new("kindOf", 1, |c| Ok(kind(&c.arguments[0]).into())),
    F::new("kindIs", 2, |c| {
        Ok(names_type(c.str(0)?, kind(&c.arguments[1])).into())
    }),
];

/// There is one integer type here, where Go has `int` for literals and `int64` in objects.
fn names_type(wanted: &str, actual: &str) -> bool {
    wanted == actual || (wanted, actual) == ("int64", "int")
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Missing | Value::Nil => "invalid",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
        Value::Time(_) => "struct",
        Value::Duration(_) => "int64",
        Value::Version(_) => "ptr",
        scalar => scalar.type_name(),
    }
}

fn incomparable(a: &Value, b: &Value) -> Fault {
    Fault::Usage(format!(
        "cannot compare {} with {}",
        a.describe(),
        b.describe()
    ))
}

fn equals_any(call: &Call) -> Outcome {
    let first = &call.arguments[0];
    for other in &call.arguments[1..] {
        let equal = match (first, other) {
            _ if first.is_nil() || other.is_nil() => first.is_nil() && other.is_nil(),
            (Value::Int(a) | Value::Duration(a), Value::Int(b) | Value::Duration(b)) => a == b,
            _ if first.is_container() || kind(first) != kind(other) => {
                return Err(incomparable(first, other));
            }
            _ => first.deep_equal(other, call.budget)?,
        };
        if equal {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn order(call: &Call) -> Result<Option<Ordering>, Fault> {
    match (&call.arguments[0], &call.arguments[1]) {
        (Value::Int(a) | Value::Duration(a), Value::Int(b) | Value::Duration(b)) => {
            Ok(a.partial_cmp(b))
        }
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b)),
        (a, b) if a.bytes().is_some() && b.bytes().is_some() => {
            Ok(call.bytes(0)?.partial_cmp(call.bytes(1)?))
        }
        (a, b) => Err(incomparable(a, b)),
    }
}

fn index(call: &Call) -> Outcome {
    let mut current = call.arguments[0].clone();
    if current.is_nil() {
        return Err(Fault::usage("cannot index a missing value"));
    }
    for argument in 1..call.arguments.len() {
        let out_of_range = |position| Fault::Data(format!("index {position} is out of range"));
        current = match &current {
            Value::Map(map) => {
                let absent = if map.kind() == MapKind::Strings {
                    "".into()
                } else {
                    Value::Nil
                };
                map.get(call.str(argument)?).unwrap_or(absent)
            }
            Value::List(list) => {
                let position = call.count(argument)?;
                list.get(position)
                    .ok_or_else(|| out_of_range(position))?
                    .clone()
            }
            other => {
                let bytes = other
                    .bytes()
                    .ok_or_else(|| Fault::Usage(format!("cannot index {}", other.describe())))?;
                let position = call.count(argument)?;
                i64::from(*bytes.get(position).ok_or_else(|| out_of_range(position))?).into()
            }
        };
    }
    Ok(current)
}

fn printed(call: &Call) -> Result<String, Fault> {
    let shown = |value: &Value| {
        if value.is_nil() {
            "<no value>".into()
        } else {
            value.clone()
        }
    };
    format::print(
        &call.arguments.iter().map(shown).collect::<Vec<_>>(),
        call.budget,
    )
}

fn escape(call: &Call, escape: fn(char, &mut String)) -> Outcome {
    let mut out = String::new();
    printed(call)?
        .chars()
        .for_each(|character| escape(character, &mut out));
    Ok(out.into())
}

fn html(character: char, out: &mut String) {
    match character {
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '&' => out.push_str("&amp;"),
        '"' => out.push_str("&#34;"),
        '\'' => out.push_str("&#39;"),
        '\0' => out.push(char::REPLACEMENT_CHARACTER),
        _ => out.push(character),
    }
}

fn javascript(character: char, out: &mut String) {
    match character {
        '\\' | '\'' | '"' => out.extend(['\\', character]),
        _ if "<>&=".contains(character) || !format::is_printable(character) => {
            out.push_str(&format!("\\u{:04X}", u32::from(character)));
        }
        _ => out.push(character),
    }
}
