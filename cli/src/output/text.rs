//! Keeps text from clusters and files from being taken as instructions by whatever shows it.

use std::fmt::Display;

use itertools::Itertools;

/// For a terminal, on one line: line breaks become spaces, and other controls are spelled out.
pub fn line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(' '),
            _ if is_control(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// For a terminal, keeping its line breaks.
pub fn lines(text: &str) -> String {
    text.lines().map(line).join("\n")
}

/// Control characters, and the marks that reorder text.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most this many characters, and an ellipsis if there were more.
pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// "a, b and 7 more".
pub fn some(items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let shown = items.take(most).join(", ");
    if more > 0 {
        format!("{shown} and {more} more")
    } else {
        shown
    }
}

/// "1 cluster", "2 clusters", "3 policies".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(
            line("a\u{1b}[2Jb\rc\nd\u{202e}é"),
            "a\\u{1b}[2Jb\\rc d\\u{202e}é"
        );
        assert_eq!(lines("a\u{7}\nb"), "a\\u{7}\nb");
    }
}
