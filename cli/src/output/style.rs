//! Colours. They only ever repeat what the words say.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();

/// One line of anybody's text, in a style.
pub fn paint(style: Style, words: impl Display) -> String {
    format!("{style}{}{style:#}", text::line(&words.to_string()))
}

/// A unified diff, indented and coloured. Each line ends with a newline.
pub fn diff(diff: &str, indent: usize) -> String {
    let painted = diff.lines().map(|line| {
        let style = match line.as_bytes().first() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => CYAN,
            _ => PLAIN,
        };
        format!("{:indent$}{}\n", "", paint(style, line))
    });
    painted.format("").to_string()
}
