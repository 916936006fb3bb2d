//! A template must be quoted to be YAML, yet some results are not strings. A value that starts
//! with an action and uses `| toInt`, `| toBool`, `| toLiteral` or a `copy…Data` loses its quotes.

use crate::env::Stage;
use crate::sealed;

pub(super) fn is_typed(value: &str, stage: Stage) -> bool {
    let (left, right) = stage.delimiters();
    let converts = |piped: &str| {
        ["toInt", "toBool", "toLiteral"]
            .iter()
            .any(|name| piped.trim_start().starts_with(name))
    };
    value.starts_with(left)
        && value.ends_with(right)
        && !value.starts_with(sealed::PREFIX)
        && !value.contains('\n')
        && (value.split('|').skip(1).any(converts)
            || value.contains("copyConfigMapData")
            || value.contains("copySecretData"))
}

/// Removes the single quotes or block header from each typed value in YAML text. Lines keep
/// their numbers.
pub(crate) fn unquote_typed_values(text: &str, stage: Stage) -> String {
    let mut out = String::with_capacity(text.len());
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let content = line.trim_end();
        let header = [": |", ": |-", ": >", ": >-"]
            .iter()
            .find_map(|header| content.strip_suffix(header));
        if let Some(key) = header
            && let Some(value) = lines.next_if(|next| is_typed(next.trim(), stage))
        {
            // More lines at this depth make it a text that only starts with a typed action.
            let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
            let alone = lines.peek().is_none_or(|next| depth(next) < depth(value));
            out.extend(if alone {
                [key, ":\n", value]
            } else {
                [line, "", value]
            });
        } else if let Some((key, quoted)) = content.split_once(": ")
            && let Some((value, after)) = quoted
                .trim_start()
                .strip_prefix('\'')
                .and_then(split_at_closing_quote)
            && is_typed(value.trim(), stage)
        {
            out.extend([key, ": ", value.trim(), after, &line[content.len()..]]);
        } else {
            out.push_str(line);
        }
    }
    out
}

/// The quote after the last action. A comment may hold more.
fn split_at_closing_quote(text: &str) -> Option<(&str, &str)> {
    let (value, rest) = text.split_at(text.rfind("}}")? + 2);
    Some((value, rest.trim_start().strip_prefix('\'')?))
}
