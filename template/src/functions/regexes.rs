//! Sprig's regular expressions.

use regex::{Regex, RegexBuilder};

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::limits::check_text;

const PATTERN_BYTES: usize = 16 << 10;
const COMPILED_BYTES: usize = 1 << 20;
const COMPILE_STEPS: usize = 2_000;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("regexMatch", 2, |c| match regex(c) {
        Err(Fault::Data(_)) => Ok(false.into()),
        regex => Ok(regex?.is_match(c.str(1)?).into()),
    }),
    F::new("mustRegexMatch", 2, |c| {
        Ok(regex(c)?.is_match(c.str(1)?).into())
    }),
    F::new("regexFind", 2, |c| {
        Ok(regex(c)?
            .find(c.str(1)?)
            .map_or("", |found| found.as_str())
            .into())
    })
    .also(&["mustRegexFind"]),
    F::new("regexFindAll", 3, |c| {
        c.collect(
            regex(c)?
                .find_iter(c.str(1)?)
                .take(most(c)?)
                .map(|found| found.as_str()),
        )
    })
    .also(&["mustRegexFindAll"]),
    F::new("regexReplaceAll", 3, |c| replace(c, true)).also(&["mustRegexReplaceAll"]),
    F::new("regexReplaceAllLiteral", 3, |c| replace(c, false))
        .also(&["mustRegexReplaceAllLiteral"]),
    F::new("regexSplit", 3, split).also(&["mustRegexSplit"]),
    F::new("regexQuoteMeta", 1, |c| {
        let escape = |character| {
            r"\.+*?()|[]{}^$"
                .contains(character)
                .then_some('\\')
                .into_iter()
                .chain([character])
        };
        Ok(c.str(0)?
            .chars()
            .flat_map(escape)
            .collect::<String>()
            .into())
    }),
];

/// The first argument, compiled once per render.
fn regex(call: &Call) -> Result<Regex, Fault> {
    let pattern = call.str(0)?;
    if pattern.len() > PATTERN_BYTES {
        return Err(Fault::Usage(format!(
            "the pattern is longer than the limit of {PATTERN_BYTES} bytes"
        )));
    }
    // At worst a search takes the product of the two lengths.
    call.budget
        .bytes(call.str(1)?.len().saturating_mul(pattern.len()) / 8)?;
    if let Some(regex) = call.env.regexes.borrow().get(pattern) {
        return Ok(regex.clone());
    }
    call.budget.steps(COMPILE_STEPS)?;
    let regex = RegexBuilder::new(&translate(pattern))
        .size_limit(COMPILED_BYTES)
        .nest_limit(50)
        .octal(true)
        .build()
        .map_err(|error| match error {
            regex::Error::Syntax(report) => Fault::Data(format!(
                "{pattern:?} is not a valid pattern: {}",
                report.rsplit("error: ").next().unwrap_or_default()
            )),
            other => Fault::usage(other.to_string()),
        })?;
    call.env
        .regexes
        .borrow_mut()
        .insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

/// From Go's syntax to the regex crate's: in Go, `\d`, `\w`, `\s` and `\b` are ASCII, classes do not
/// nest, and a brace that starts no repetition is a literal.
fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut class_start = None;
    let mut rest = pattern;
    while let Some(current) = take(&mut rest) {
        match current {
            '\\' => escape(&mut rest, &mut out),
            '[' if class_start.is_none() => {
                out.push('[');
                if let Some(negated) = rest.strip_prefix('^') {
                    out.push('^');
                    rest = negated;
                }
                class_start = Some(out.len());
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                copy_through(']', '[', &mut rest, &mut out)
            }
            ']' if class_start.is_some_and(|start| start < out.len()) => {
                out.push(']');
                class_start = None;
            }
            '[' | ']' | '&' | '~' => out.extend(['\\', current]),
            '{' if class_start.is_some() || !starts_repetition(rest) => out.push_str("\\{"),
            _ => out.push(current),
        }
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn copy_through(end: char, first: char, rest: &mut &str, out: &mut String) {
    let (copied, after) = rest.split_at(rest.find(end).map_or(rest.len(), |index| index + 1));
    out.push(first);
    out.push_str(copied);
    *rest = after;
}

fn starts_repetition(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ',')
            .starts_with('}')
}

fn escape(rest: &mut &str, out: &mut String) {
    match take(rest) {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some('Q') => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(quoted));
            *rest = after;
        }
        Some(literal @ ('<' | '>')) => out.push(literal),
        Some(kind @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            out.push('\\');
            copy_through('}', kind, rest, out);
        }
        other => out.extend(std::iter::once('\\').chain(other)),
    }
}

/// A negative count means all.
fn most(call: &Call) -> Result<usize, Fault> {
    Ok(usize::try_from(call.int(2)?).unwrap_or(usize::MAX))
}

fn replace(call: &Call, expand: bool) -> Outcome {
    let (text, replacement) = (call.str(1)?, call.str(2)?);
    let references = if expand {
        replacement.matches('$').count()
    } else {
        0
    };
    let (mut out, mut copied) = (String::new(), 0);
    for captures in regex(call)?.captures_iter(text) {
        let found = captures.get_match();
        call.budget.elements(4 + references)?;
        check_text(out.len() + replacement.len() + references.saturating_mul(found.len()))?;
        out.push_str(&text[copied..found.start()]);
        copied = found.end();
        if expand {
            captures.expand(replacement, &mut out);
        } else {
            out.push_str(replacement);
        }
    }
    Ok((out + &text[copied..]).into())
}

/// An empty match at either end of the text does not split it.
fn split(call: &Call) -> Outcome {
    let (regex, text, most) = (regex(call)?, call.str(1)?, most(call)?);
    let inner = regex
        .find_iter(text)
        .filter(|found| found.end() > 0 && found.start() < text.len());
    let mut start = 0;
    let cuts = inner
        .map(|found| found.range())
        .take(most.saturating_sub(1))
        .chain(std::iter::once(text.len()..text.len()));
    call.collect(
        cuts.take(most)
            .map(|cut| &text[std::mem::replace(&mut start, cut.end)..cut.start]),
    )
}
