//! Sprig's functions for letter case, abbreviation and wrapping.

use itertools::Itertools;

use super::{Call, Function as F, Outcome};
use crate::limits::check_text;
use crate::value::Value;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("upper", 1, |c| recase(c, |_, letter| upper(letter))),
    F::new("lower", 1, |c| recase(c, |_, letter| lower(letter))),
    F::new("title", 1, |c| {
        recase(c, |before, letter| {
            let separates = before.is_whitespace()
                || (before.is_ascii() && !before.is_alphanumeric() && before != '_');
            if separates { upper(letter) } else { letter }
        })
    }),
    F::new("untitle", 1, |c| {
        recase(c, |before, letter| {
            if before.is_whitespace() {
                lower(letter)
            } else {
                letter
            }
        })
    }),
    F::new("swapcase", 1, |c| {
        recase(c, |_, letter| {
            if letter.is_uppercase() {
                lower(letter)
            } else {
                upper(letter)
            }
        })
    }),
    F::new("initials", 1, |c| {
        Ok(c.str(0)?
            .split_whitespace()
            .filter_map(|word| word.chars().next())
            .join("")
            .into())
    }),
    F::new("snakecase", 1, |c| Ok(connect(c.str(0)?, '_').into())),
    F::new("kebabcase", 1, |c| Ok(connect(c.str(0)?, '-').into())),
    F::new("camelcase", 1, |c| Ok(pascal_case(c.str(0)?).into())),
    F::new("abbrev", 2, |c| {
        Ok(Value::from_bytes(&abbreviate(c.bytes(1)?, 0, c.int(0)?)))
    }),
    F::new("abbrevboth", 3, |c| {
        Ok(Value::from_bytes(&abbreviate(
            c.bytes(2)?,
            c.int(0)?,
            c.int(1)?,
        )))
    }),
    F::new("wrap", 2, |c| wrap(c.bytes(1)?, c.int(0)?, "\n", false)),
    F::new("wrapWith", 3, |c| {
        wrap(c.bytes(2)?, c.int(0)?, c.str(1)?, true)
    }),
];

/// Go maps one letter to one letter, so `ß` stays.
fn upper(letter: char) -> char {
    letter.to_uppercase().exactly_one().unwrap_or(letter)
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// `change` gets each character and the one before it.
fn recase(call: &Call, change: fn(char, char) -> char) -> Outcome {
    let text = call.str(0)?;
    let before = std::iter::once(' ').chain(text.chars());
    Ok(before
        .zip(text.chars())
        .map(|(before, letter)| change(before, letter))
        .collect::<String>()
        .into())
}

fn is_connector(character: char) -> bool {
    character == '-' || character == '_' || character.is_whitespace()
}

fn connect(text: &str, connector: char) -> String {
    let characters: Vec<char> = text.chars().collect();
    let mut out = String::new();
    // Digits that lead into lower case, as in `2xx`, start a word that later digits stay in.
    let mut in_quantity = false;
    for (index, &current) in characters.iter().enumerate() {
        let before = index.checked_sub(1).map_or(' ', |index| characters[index]);
        let rest = &characters[index + 1..];
        let starts_word = if current.is_uppercase() {
            before.is_alphanumeric()
                && (!before.is_uppercase() || rest.first().is_some_and(|next| next.is_lowercase()))
        } else if current.is_numeric() && !before.is_numeric() && !in_quantity {
            in_quantity = rest
                .iter()
                .find(|next| !next.is_numeric())
                .is_some_and(|next| next.is_lowercase());
            in_quantity && before.is_alphabetic()
        } else {
            false
        };
        in_quantity &= current.is_numeric() || current.is_lowercase();
        out.extend(starts_word.then_some(connector));
        out.push(if is_connector(current) {
            connector
        } else {
            lower(current)
        });
    }
    out
}

fn pascal_case(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    let mut characters = body.chars().peekable();
    let (mut starts_word, mut in_capitals) = (true, false);
    while let Some(current) = characters.next() {
        if is_connector(current) {
            starts_word = true;
            out.extend(
                characters
                    .peek()
                    .is_none_or(|next| is_connector(*next))
                    .then_some(current),
            );
        } else if std::mem::take(&mut starts_word) {
            in_capitals = current.is_uppercase();
            out.push(upper(current));
        } else {
            in_capitals &= current.is_uppercase();
            out.push(if in_capitals { lower(current) } else { current });
        }
    }
    out
}

/// Keeps `width` bytes, ellipses included, among which is the one at `offset`.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    const DOTS: &[u8] = b"...";
    let least = if offset > 0 { 7 } else { 4 };
    if width < least || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - DOTS.len();
    let offset = (offset.max(0) as usize).min(text.len() - room);
    if offset <= 4 {
        [&text[..room], DOTS].concat()
    } else if offset + room < text.len() {
        [DOTS, &text[offset..offset + room - DOTS.len()], DOTS].concat()
    } else {
        [DOTS, &text[offset..]].concat()
    }
}

fn wrap(mut text: &[u8], width: i64, line_break: &str, split_words: bool) -> Outcome {
    let width = width.max(1) as usize;
    let line_break = if line_break.is_empty() {
        "\n"
    } else {
        line_break
    };
    let is_space = |byte: &u8| *byte == b' ';
    let mut out = Vec::new();
    while text.len() > width {
        if is_space(&text[0]) {
            text = &text[1..];
            continue;
        }
        let (end, next) = match text[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if split_words => (width, width),
            None => match text.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend_from_slice(&text[..end]);
        out.extend_from_slice(line_break.as_bytes());
        check_text(out.len())?;
        text = &text[next..];
    }
    out.extend_from_slice(text);
    Ok(Value::from_bytes(&out))
}
