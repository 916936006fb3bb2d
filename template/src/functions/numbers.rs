//! Sprig's arithmetic. It takes anything: what is no number counts as 0.

use itertools::Itertools;

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::syntax::parse_integer;
use crate::value::Value;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("atoi", 1, |c| {
        Ok(c.str(0)?.parse::<i64>().unwrap_or(0).into())
    }),
    F::new("int", 1, |c| Ok(to_int(c, &c.arguments[0])?.into())).also(&["int64"]),
    F::new("float64", 1, |c| Ok(to_float(c, &c.arguments[0])?.into())),
    F::new("toDecimal", 1, |c| {
        Ok(i64::from_str_radix(&c.text(&c.arguments[0])?, 8)
            .unwrap_or(0)
            .into())
    }),
    F::new("add1", 1, |c| {
        Ok(to_int(c, &c.arguments[0])?.wrapping_add(1).into())
    }),
    F::variadic("add", 0, |c| integers(c, |a, b| Some(a.wrapping_add(b)))),
    F::new("sub", 2, |c| integers(c, |a, b| Some(a.wrapping_sub(b)))),
    F::variadic("mul", 1, |c| integers(c, |a, b| Some(a.wrapping_mul(b)))),
    F::new("div", 2, |c| {
        integers(c, |a, b| (b != 0).then(|| a.wrapping_div(b)))
    }),
    F::new("mod", 2, |c| {
        integers(c, |a, b| (b != 0).then(|| a.wrapping_rem(b)))
    }),
    F::variadic("max", 1, |c| integers(c, |a, b| Some(a.max(b)))).also(&["biggest"]),
    F::variadic("min", 1, |c| integers(c, |a, b| Some(a.min(b)))),
    F::new("add1f", 1, |c| {
        Ok(add(to_float(c, &c.arguments[0])?, 1.0).into())
    }),
    F::variadic("addf", 0, |c| floats(c, |a, b| Some(add(a, b)))),
    F::variadic("subf", 1, |c| floats(c, |a, b| Some(add(a, -b)))),
    F::variadic("mulf", 1, |c| {
        floats(c, |a, b| Some(to_places(a * b, places(a) + places(b))))
    }),
    F::variadic("divf", 1, |c| {
        floats(c, |a, b| (b != 0.0).then(|| divide(a, b)))
    }),
    F::variadic("maxf", 1, |c| floats(c, |a, b| Some(a.max(b)))),
    F::variadic("minf", 1, |c| floats(c, |a, b| Some(a.min(b)))),
    F::new("ceil", 1, |c| {
        Ok(to_float(c, &c.arguments[0])?.ceil().into())
    }),
    F::new("floor", 1, |c| {
        Ok(to_float(c, &c.arguments[0])?.floor().into())
    }),
    F::variadic("round", 2, round),
    F::new("until", 1, |c| {
        c.collect(steps(c, 0, c.int(0)?, c.int(0)?.signum())?)
    }),
    F::new("untilStep", 3, |c| {
        c.collect(steps(c, c.int(0)?, c.int(1)?, c.int(2)?)?)
    }),
    F::variadic("seq", 0, sequence),
];

pub(super) fn to_int(call: &Call, value: &Value) -> Result<i64, Fault> {
    Ok(match value {
        Value::Int(number) => *number,
        Value::Float(number) => *number as i64,
        Value::Bool(value) => (*value).into(),
        Value::Str(text) => {
            call.budget.bytes(text.len())?;
            let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
            let whole = text.split_once('.').filter(|(whole, fraction)| {
                digits(whole.trim_start_matches(['+', '-'])) && digits(fraction)
            });
            parse_integer(whole.map_or(text, |(whole, _)| whole)).unwrap_or(0)
        }
        _ => 0,
    })
}

fn to_float(call: &Call, value: &Value) -> Result<f64, Fault> {
    Ok(match value {
        Value::Float(number) => *number,
        Value::Str(_) => call.text(value)?.parse().unwrap_or(0.0),
        other => to_int(call, other)? as f64,
    })
}

fn fold<T: Default + Into<Value>>(
    call: &Call,
    convert: fn(&Call, &Value) -> Result<T, Fault>,
    combine: fn(T, T) -> Option<T>,
) -> Outcome {
    let mut numbers = call.arguments.iter().map(|value| convert(call, value));
    let first = numbers.next().transpose()?.unwrap_or_default();
    numbers
        .try_fold(first, |total, next| {
            combine(total, next?).ok_or_else(|| Fault::usage("division by zero"))
        })
        .map(Into::into)
}

fn integers(call: &Call, combine: fn(i64, i64) -> Option<i64>) -> Outcome {
    fold(call, to_int, combine)
}

fn floats(call: &Call, combine: fn(f64, f64) -> Option<f64>) -> Outcome {
    fold(call, to_float, combine)
}

// Sprig computes in decimal, where 0.1 + 0.2 is 0.3. Rounding to the places that an exact decimal
// result can have gives the same.

fn places(number: f64) -> usize {
    number
        .to_string()
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len())
}

fn to_places(number: f64, places: usize) -> f64 {
    // Adding zero turns -0 into 0.
    format!("{number:.places$}").parse().unwrap_or(number) + 0.0
}

fn add(a: f64, b: f64) -> f64 {
    to_places(a + b, places(a).max(places(b)))
}

/// To 16 places, with halves rounded away from zero.
fn divide(a: f64, b: f64) -> f64 {
    let places = places(a).max(places(b));
    let digits = |number: f64| {
        format!("{number:.places$}")
            .replace('.', "")
            .parse::<i128>()
            .ok()
    };
    let exact = || {
        let doubled = digits(a)?
            .checked_mul(2 * 10i128.pow(16))?
            .checked_div(digits(b)?)?;
        format!("{}e-16", (doubled + doubled.signum()) / 2)
            .parse()
            .ok()
    };
    exact().unwrap_or(a / b)
}

fn round(call: &Call) -> Outcome {
    let threshold = call
        .arguments
        .get(2)
        .map_or(Ok(0.5), |value| to_float(call, value))?;
    let scale = 10f64.powf(call.int(1)? as f64);
    let scaled = to_float(call, &call.arguments[0])? * scale;
    Ok((if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    } / scale)
        .into())
}

/// From `start` up or down to just before `stop`; nothing if `step` leads away from it.
fn steps(
    call: &Call,
    start: i64,
    stop: i64,
    step: i64,
) -> Result<impl Iterator<Item = i64>, Fault> {
    let distance = i128::from(stop) - i128::from(start);
    let count = match distance.signum() {
        direction if direction == 0 || direction != step.signum().into() => 0,
        _ => distance.unsigned_abs().div_ceil(step.unsigned_abs().into()),
    };
    call.budget
        .elements(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn sequence(call: &Call) -> Outcome {
    let numbers: Vec<i64> = (0..call.arguments.len())
        .map(|index| call.int(index))
        .try_collect()?;
    let (start, step, end) = match numbers[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    Ok(steps(
        call,
        start,
        end.saturating_add(direction),
        step.unwrap_or(direction),
    )?
    .join(" ")
    .into())
}
