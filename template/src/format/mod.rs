//! Go's `fmt` package: `print`, `println` and `printf`.

mod directives;
mod quote;

use std::fmt::Write;

use directives::{Directives, Spec};
use quote::quote_with;
pub(crate) use quote::{is_printable, quote};

use crate::error::Fault;
use crate::functions::format_duration;
use crate::limits::{Budget, check_text};
use crate::value::{Value, not_text};

/// `%v`.
pub(crate) fn display(value: &Value, budget: &Budget) -> Result<String, Fault> {
    print(std::slice::from_ref(value), budget)
}

/// Puts a space between two operands when neither is a string.
pub(crate) fn print(values: &[Value], budget: &Budget) -> Result<String, Fault> {
    let mut printer = Printer {
        out: String::new(),
        budget,
    };
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.bytes().is_none() && values[index - 1].bytes().is_none() {
            printer.out.push(' ');
        }
        printer.value(value, Spec::PLAIN, 0)?;
    }
    Ok(printer.out)
}

pub(crate) fn join<'a>(
    values: impl IntoIterator<Item = &'a Value>,
    separator: &str,
    budget: &Budget,
) -> Result<String, Fault> {
    let mut printer = Printer {
        out: String::new(),
        budget,
    };
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            printer.out.push_str(separator);
        }
        printer.value(value, Spec::PLAIN, 0)?;
    }
    Ok(printer.out)
}

pub(crate) fn printf(format: &str, values: &[Value], budget: &Budget) -> Result<String, Fault> {
    let mut printer = Printer {
        out: String::new(),
        budget,
    };
    let mut directives = Directives {
        rest: format,
        values,
        next: 0,
        reordered: false,
        bad_index: false,
    };
    while let Some((text, rest)) = directives.rest.split_once('%') {
        printer.out.push_str(text);
        directives.rest = rest;
        let Some(spec) = directives.spec(&mut printer.out) else {
            printer.out.push_str("%!(NOVERB)");
            break;
        };
        match values.get(directives.next) {
            _ if spec.verb == '%' => printer.out.push('%'),
            _ if directives.bad_index => printer.out += &format!("%!{}(BADINDEX)", spec.verb),
            None => printer.out += &format!("%!{}(MISSING)", spec.verb),
            Some(value) => {
                directives.next += 1;
                printer.value(value, spec, 0)?;
            }
        }
    }
    printer.out.push_str(directives.rest);
    if !directives.reordered && directives.next < values.len() {
        for (index, value) in values[directives.next..].iter().enumerate() {
            printer
                .out
                .push_str(if index == 0 { "%!(EXTRA " } else { ", " });
            printer.typed(value, Spec::PLAIN)?;
        }
        printer.out.push(')');
    }
    Ok(printer.out)
}

struct Printer<'a> {
    out: String,
    budget: &'a Budget,
}

impl Printer<'_> {
    fn value(&mut self, value: &Value, spec: Spec, depth: usize) -> Result<(), Fault> {
        self.budget.visit(depth)?;
        let verb = spec.verb;
        match value {
            _ if verb == 'T' => self.pad(value.type_name(), spec),
            Value::Missing | Value::Nil if depth > 0 && spec.go_syntax() => {
                self.out.push_str("interface {}(nil)")
            }
            Value::Missing | Value::Nil if depth > 0 || verb == 'v' => self.pad("<nil>", spec),
            Value::Bool(value) if "vt".contains(verb) => self.pad(&value.to_string(), spec),
            Value::Int(number) if "vdboOxXcqU".contains(verb) => self.integer(*number, spec),
            Value::Float(number) if "veEfFgG".contains(verb) => self.float(*number, spec),
            Value::Str(text) if "vsqxX".contains(verb) => self.string(text, spec),
            Value::Binary(bytes) if "xX".contains(verb) => self.hex(bytes, spec),
            Value::Binary(_) => return Err(not_text()),
            Value::Duration(nanoseconds) if verb == 'd' => self.integer(*nanoseconds, spec),
            Value::Duration(nanoseconds) => self.string(&format_duration(*nanoseconds), spec),
            Value::Time(time) => self.string(&time.to_string(), spec),
            Value::Version(version) => self.string(&version.to_string(), spec),
            Value::List(list) => {
                self.container(value, list.iter().map(|item| (None, item)), spec, depth)?
            }
            Value::Map(map) => {
                let entries = map.entries();
                self.container(
                    value,
                    entries
                        .iter()
                        .map(|(key, item)| (Some(Value::Str(key.clone())), item)),
                    spec,
                    depth,
                )?;
            }
            _ => {
                self.out += &format!("%!{verb}(");
                self.typed(value, Spec { verb: 'v', ..spec })?;
                self.out.push(')');
            }
        }
        Ok(check_text(self.out.len())?)
    }

    fn typed(&mut self, value: &Value, spec: Spec) -> Result<(), Fault> {
        self.out.push_str(value.type_name());
        if value.is_nil() {
            return Ok(());
        }
        self.out.push('=');
        self.value(value, spec, 0)
    }

    fn container<'v>(
        &mut self,
        whole: &Value,
        entries: impl Iterator<Item = (Option<Value>, &'v Value)>,
        spec: Spec,
        depth: usize,
    ) -> Result<(), Fault> {
        let (prefix, open, separator, close) = match whole {
            _ if spec.go_syntax() => (whole.type_name(), '{', ", ", '}'),
            Value::Map(_) => ("map", '[', " ", ']'),
            _ => ("", '[', " ", ']'),
        };
        self.out.push_str(prefix);
        self.out.push(open);
        for (index, (key, value)) in entries.enumerate() {
            if index > 0 {
                self.out.push_str(separator);
            }
            if let Some(key) = key {
                self.value(&key, spec, depth + 1)?;
                self.out.push(':');
            }
            self.value(value, spec, depth + 1)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn pad(&mut self, text: &str, spec: Spec) {
        let missing = if spec.width == 0 {
            0
        } else {
            spec.width.saturating_sub(text.chars().count())
        };
        let fill = if spec.zero && !spec.left { "0" } else { " " }.repeat(missing);
        self.out.extend(if spec.left {
            [text, &fill]
        } else {
            [&fill, text]
        });
    }

    fn string(&mut self, text: &str, spec: Spec) {
        if "xX".contains(spec.verb) {
            return self.hex(text.as_bytes(), spec);
        }
        let end = spec
            .precision
            .and_then(|chars| text.char_indices().nth(chars));
        let text = end.map_or(text, |(end, _)| &text[..end]);
        match spec.verb {
            'q' if spec.sharp
                && !text.contains(|c: char| c == '`' || (c.is_control() && c != '\t')) =>
            {
                self.pad(&format!("`{text}`"), spec);
            }
            'q' => self.pad(&quote_with(text, '"', spec.plus), spec),
            _ if spec.go_syntax() => self.pad(&quote(text), spec),
            _ => self.pad(text, spec),
        }
    }

    fn hex(&mut self, bytes: &[u8], spec: Spec) {
        let mut text = String::new();
        for (index, byte) in bytes
            .iter()
            .take(spec.precision.unwrap_or(usize::MAX))
            .enumerate()
        {
            let gap = if spec.space && index > 0 { " " } else { "" };
            let prefix = if spec.sharp && (spec.space || index == 0) {
                "0x"
            } else {
                ""
            };
            let _ = write!(text, "{gap}{prefix}{byte:02x}");
        }
        self.pad(
            &if spec.verb == 'X' {
                text.to_uppercase()
            } else {
                text
            },
            spec,
        );
    }

    fn integer(&mut self, number: i64, spec: Spec) {
        let character = u32::try_from(number)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER);
        let magnitude = number.unsigned_abs();
        let (prefix, digits) = match spec.verb {
            'c' => return self.pad(&character.to_string(), spec),
            'q' => return self.pad(&quote_with(&character.to_string(), '\'', spec.plus), spec),
            'U' => return self.pad(&format!("U+{number:04X}"), spec),
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'O' => ("0o", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let prefix = if spec.sharp || spec.verb == 'O' {
            prefix
        } else {
            ""
        };
        let digits = format!("{digits:0>least$}", least = spec.precision.unwrap_or(0));
        self.number(
            number < 0,
            prefix,
            &digits,
            Spec {
                zero: spec.zero && spec.precision.is_none(),
                ..spec
            },
        );
    }

    fn float(&mut self, number: f64, spec: Spec) {
        let magnitude = number.abs();
        let digits = match spec.verb.to_ascii_lowercase() {
            _ if number.is_nan() => return self.pad("NaN", spec),
            _ if number.is_infinite() => {
                return self.pad(if number < 0.0 { "-Inf" } else { "+Inf" }, spec);
            }
            'f' => format!("{magnitude:.*}", spec.precision.unwrap_or(6)),
            'e' => {
                let (mantissa, exponent) = scientific(magnitude, Some(spec.precision.unwrap_or(6)));
                format!("{mantissa}e{exponent:+03}")
            }
            _ => shortest(magnitude, spec.precision),
        };
        let digits = if spec.verb.is_ascii_uppercase() {
            digits.to_uppercase()
        } else {
            digits
        };
        self.number(number.is_sign_negative(), "", &digits, spec);
    }

    fn number(&mut self, negative: bool, prefix: &str, digits: &str, spec: Spec) {
        let sign = match () {
            () if negative => "-",
            () if spec.plus && spec.verb != 'v' => "+",
            () if spec.space => " ",
            () => "",
        };
        let least = if spec.zero && !spec.left {
            spec.width.saturating_sub(sign.len())
        } else {
            0
        };
        self.pad(
            &format!("{sign}{prefix}{digits:0>least$}"),
            Spec {
                zero: false,
                ..spec
            },
        );
    }
}

fn scientific(number: f64, decimals: Option<usize>) -> (String, i32) {
    let text = decimals.map_or_else(
        || format!("{number:e}"),
        |decimals| format!("{number:.decimals$e}"),
    );
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// `%g`.
fn shortest(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let (mantissa, exponent) = scientific(number, precision.map(|digits| digits - 1));
    let mantissa = if mantissa.contains('.') {
        mantissa.trim_end_matches('0').trim_end_matches('.')
    } else {
        &mantissa
    };
    if exponent < -4 || exponent >= precision.unwrap_or(6) as i32 {
        return format!("{mantissa}e{exponent:+03}");
    }
    format!("{mantissa}e{exponent}")
        .parse()
        .unwrap_or(number)
        .to_string()
}
