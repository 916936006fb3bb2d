//! Patterns with the syntax of Go's `filepath.Match`, which OCM's selectors use.

use std::{borrow::Cow, fmt, iter::Peekable, str::Chars, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{Invalid, has_hub_template};

const MAX_PATTERN_BYTES: usize = 1024;

/// A pattern over a whole name: `*`, `?`, `[a-c]`, `[^a]` and `\` escapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob {
    text: String,
    shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Shape {
    Exact(String),
    Pattern(Vec<Token>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Token {
    Star,
    AnyChar,
    Char(char),
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn exact(&self) -> Option<&str> {
        match &self.shape {
            Shape::Exact(name) => Some(name),
            Shape::Pattern(_) => None,
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.shape {
            Shape::Exact(exact) => exact == name,
            Shape::Pattern(tokens) => match_tokens(tokens, name),
        }
    }
}

/// Only the latest star is ever retried, so the time is at most pattern length times name length.
fn match_tokens(mut tokens: &[Token], name: &str) -> bool {
    let mut rest = name.chars();
    let mut after_star: Option<(&[Token], Chars)> = None;
    loop {
        match tokens.split_first() {
            Some((Token::Star, later)) => {
                tokens = later;
                after_star = Some((later, rest.clone()));
                continue;
            }
            Some((token, later)) if rest.next().is_some_and(|c| token.accepts(c)) => {
                tokens = later;
                continue;
            }
            None if rest.as_str().is_empty() => return true,
            _ => {}
        }
        let Some((later, swallowed)) = &mut after_star else {
            return false;
        };
        if !swallowed.next().is_some_and(|c| Token::Star.accepts(c)) {
            return false;
        }
        (tokens, rest) = (later, swallowed.clone());
    }
}

impl Token {
    fn accepts(&self, c: char) -> bool {
        match self {
            Token::Star | Token::AnyChar => c != '/',
            Token::Char(wanted) => c == *wanted,
            Token::Class { negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *negated
            }
        }
    }
}

fn parse(pattern: &str) -> Result<Shape, &'static str> {
    let mut chars = pattern.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(c) = chars.next() {
        tokens.push(match c {
            '*' => Token::Star,
            '?' => Token::AnyChar,
            '[' => parse_class(&mut chars)?,
            '\\' => Token::Char(chars.next().ok_or("it ends in a backslash")?),
            c => Token::Char(c),
        });
    }
    let exact = tokens.iter().map(|token| match token {
        Token::Char(c) => Some(*c),
        _ => None,
    });
    Ok(match exact.collect() {
        Some(name) => Shape::Exact(name),
        None => Shape::Pattern(tokens),
    })
}

fn parse_class(chars: &mut Peekable<Chars>) -> Result<Token, &'static str> {
    let negated = chars.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
        let low = parse_class_char(chars)?;
        let high = match chars.next_if_eq(&'-') {
            Some(_) => parse_class_char(chars)?,
            None => low,
        };
        ranges.push((low, high));
    }
    Ok(Token::Class { negated, ranges })
}

fn parse_class_char(chars: &mut Peekable<Chars>) -> Result<char, &'static str> {
    const UNCLOSED: &str = "a '[' is never closed";
    match chars.next().ok_or(UNCLOSED)? {
        '-' | ']' => {
            Err("a character is missing inside [...]; write '-' and ']' as '\\-' and '\\]'")
        }
        '\\' => chars.next().ok_or(UNCLOSED),
        c => Ok(c),
    }
}

impl TryFrom<String> for Glob {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let shape = if has_hub_template(&text) {
            Shape::Exact(text.clone())
        } else if text.len() > MAX_PATTERN_BYTES {
            return Err(Invalid(format!(
                "a glob is longer than {MAX_PATTERN_BYTES} bytes"
            )));
        } else {
            parse(&text).map_err(|why| Invalid(format!("{text:?} is not a valid glob: {why}")))?
        };
        Ok(Glob { text, shape })
    }
}

impl FromStr for Glob {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.to_owned().try_into()
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> String {
        glob.text
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl JsonSchema for Glob {
    fn schema_name() -> Cow<'static, str> {
        "Glob".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        pattern.parse::<Glob>().unwrap().matches(name)
    }

    #[test]
    fn a_glob_covers_the_whole_name() {
        for (pattern, name, expected) in [
            ("team-*", "team-a", true),
            ("team-*", "my-team-a", false),
            ("*-dev", "a-dev-b", false),
            ("*", "", true),
            ("*", "a/b", false),
            ("a?c", "aéc", true),
            ("a?c", "ac", false),
            ("[a-c]x", "bx", true),
            ("[^a]x", "ax", false),
            ("[!a]x", "ax", true),
            ("{a,b}", "a", false),
            ("a\\*", "a*", true),
            ("a\\*", "ab", false),
            ("[\\-*]", "-", true),
            ("[c-a]", "b", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn malformed_globs_are_refused() {
        for pattern in [
            "[", "a[b", "[]", "[^]", "[]a]", "[a-]", "[-a]", "a\\", "[a\\",
        ] {
            assert!(pattern.parse::<Glob>().is_err(), "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack_exponentially() {
        assert!(!matches(&("a*".repeat(400) + "b"), &"a".repeat(2000)));
    }

    /// Tries every split, which is slow and plainly right.
    fn exhaustive(tokens: &[Token], name: &[char]) -> bool {
        match tokens.split_first() {
            None => name.is_empty(),
            Some((Token::Star, later)) => (0..=name.len()).any(|n| exhaustive(later, &name[n..])),
            Some((token, later)) => name
                .split_first()
                .is_some_and(|(c, rest)| token.accepts(*c) && exhaustive(later, rest)),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn any_text_is_refused_or_matches_without_a_panic(
            pattern in r"[ab*?\[\]^\\\-/é]{0,12}",
            name in "\\PC{0,8}",
        ) {
            match pattern.parse::<Glob>() {
                Ok(glob) => prop_assert!(glob.exact().is_none_or(|exact| glob.matches(&name) == (exact == name))),
                Err(error) => prop_assert!(error.to_string().contains("not a valid glob")),
            }
        }

        #[test]
        fn matching_agrees_with_an_exhaustive_search(
            pattern in r"(a|b|é|\*|\*|\?|\[a-b\]|\[\^a\]){0,7}",
            name in "[abé]{0,8}",
        ) {
            if let Shape::Pattern(tokens) = parse(&pattern).unwrap() {
                let chars: Vec<char> = name.chars().collect();
                prop_assert_eq!(match_tokens(&tokens, &name), exhaustive(&tokens, &chars));
            }
        }
    }
}
