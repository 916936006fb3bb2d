//! Go's number, character and string literals.

use super::Constant;
use crate::sealed;
use crate::value::Origin;

/// An integer with an optional sign, base prefix and underscores.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = text
        .strip_prefix(['+', '-'])
        .unwrap_or(text)
        .to_ascii_lowercase();
    if unsigned.starts_with('_') || unsigned.ends_with('_') || unsigned.contains("__") {
        return None;
    }
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned.as_str()),
        _ => (10, unsigned.as_str()),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    i64::try_from(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
    .ok()
}

/// Reads the literal that `source` starts with, and gives its length.
pub(super) fn read(source: &str) -> Option<Result<(Constant, Origin, usize), &'static str>> {
    let mut chars = source.chars();
    Some(match (chars.next()?, chars.next()) {
        (quote @ ('"' | '`'), _) => quoted(source, quote)
            .map(|(text, origin, length)| (Constant::Str(text.into()), origin, length)),
        ('\'', _) => character(source),
        ('0'..='9' | '+' | '-', _) | ('.', Some('0'..='9')) => number(source),
        _ => {
            let end = source
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(source.len());
            let constant = match &source[..end] {
                "true" => Constant::Bool(true),
                "false" => Constant::Bool(false),
                "nil" => Constant::Nil,
                _ => return None,
            };
            Ok((constant, Origin::Authored, end))
        }
    })
}

fn number(source: &str) -> Result<(Constant, Origin, usize), &'static str> {
    let mut previous = b'e';
    let length = source
        .bytes()
        .take_while(|&byte| {
            let sign = matches!(byte, b'+' | b'-') && matches!(previous, b'e' | b'E');
            previous = byte;
            sign || byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_')
        })
        .count();
    let text = &source[..length];
    let float = || {
        let number = text.replace('_', "").parse::<f64>().ok()?;
        (text.contains(['.', 'e', 'E']) && number.is_finite()).then_some(Constant::Float(number))
    };
    let constant = parse_integer(text).map(Constant::Int).or_else(float);
    Ok((
        constant.ok_or("the number is malformed or too large")?,
        Origin::Authored,
        length,
    ))
}

fn character(source: &str) -> Result<(Constant, Origin, usize), &'static str> {
    let (text, origin, length) = quoted(source, '\'')?;
    match text.parse::<char>() {
        Ok(character) => Ok((Constant::Int(u32::from(character).into()), origin, length)),
        Err(_) => Err("single quotes hold one character; strings take double quotes"),
    }
}

fn quoted(source: &str, quote: char) -> Result<(String, Origin, usize), &'static str> {
    const UNCLOSED: &str = "the quote is not closed";
    let mut bytes = Vec::new();
    let mut origin = Origin::Authored;
    let mut rest = &source[1..];
    loop {
        if let Some(unsealed) = sealed::unseal(rest) {
            bytes.extend(unsealed.text.as_bytes());
            origin = origin.max(unsealed.origin);
            rest = &rest[unsealed.length..];
            continue;
        }
        let next = rest.chars().next().ok_or(UNCLOSED)?;
        let (encoded, after) = rest.split_at(next.len_utf8());
        rest = after;
        match next {
            _ if next == quote => break,
            '\r' if quote == '`' => {}
            '\n' if quote != '`' => return Err(UNCLOSED),
            '\\' if quote != '`' => {
                rest = escape(rest, quote, &mut bytes).ok_or("the string has an unknown escape")?;
            }
            _ => bytes.extend(encoded.as_bytes()),
        }
    }
    let text = String::from_utf8(bytes).map_err(|_| "the string's escapes are not UTF-8")?;
    Ok((text, origin, source.len() - rest.len()))
}

/// Decodes what follows a backslash, and returns the rest.
fn escape<'a>(source: &'a str, quote: char, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let code = |range: std::ops::Range<usize>, radix| {
        let digits = source
            .get(range)
            .filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let (byte, length) = match source.chars().next()? {
        'a' => (7, 1),
        'b' => (8, 1),
        't' => (9, 1),
        'n' => (10, 1),
        'v' => (11, 1),
        'f' => (12, 1),
        'r' => (13, 1),
        'x' => (code(1..3, 16)?, 3),
        '0'..='7' => (code(0..3, 8)?, 3),
        kind @ ('u' | 'U') => {
            let length = if kind == 'u' { 5 } else { 9 };
            let character = char::from_u32(code(1..length, 16)?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(&source[length..]);
        }
        other if other == quote || other == '\\' => (other.into(), 1),
        _ => return None,
    };
    bytes.push(u8::try_from(byte).ok()?);
    Some(&source[length..])
}
