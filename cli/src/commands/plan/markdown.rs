//! A plan for a pull request. Text from files and clusters stands only in code spans and blocks,
//! where it cannot become markup, a link or a mention.

use std::fmt;

use super::outline::Outline;
use crate::output::text;

pub struct Markdown(pub Outline);

impl fmt::Display for Markdown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "### {}", self.0.total)?;
        for section in &self.0.sections {
            writeln!(
                out,
                "\n#### {}{}\n",
                if section.warning { "Warning: " } else { "" },
                section.title
            )?;
            for item in &section.items {
                writeln!(out, "- {}", span(&item.headline))?;
                for (label, detail) in &item.details {
                    writeln!(out, "  - {label}: {}", span(detail))?;
                }
                if !item.diff.is_empty() {
                    let fence = fence(&item.diff, 3);
                    let diff = text::lines(&item.diff).replace('\n', "\n  ");
                    writeln!(out, "\n  {fence}diff\n  {diff}\n  {fence}\n")?;
                }
            }
        }
        Ok(())
    }
}

fn span(words: &str) -> String {
    let fence = fence(words, 1);
    let padding = if words.contains('`') { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", text::line(words))
}

/// More backticks than `inside` has in a row.
fn fence(inside: &str, least: usize) -> String {
    let longest = inside
        .split(|character| character != '`')
        .map(str::len)
        .max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}

#[cfg(test)]
mod tests {
    use super::{
        super::outline::{Item, Section},
        *,
    };

    #[test]
    fn text_cannot_leave_its_span_or_block() {
        let item = Item {
            headline: "`a`\n# @b".into(),
            diff: "+x\n```\n<img>\n".into(),
            ..Item::default()
        };
        let sections = vec![Section {
            title: "Objects",
            warning: false,
            items: vec![item],
        }];
        assert_eq!(
            Markdown(Outline {
                total: "Plan".into(),
                sections
            })
            .to_string(),
            "### Plan\n\n#### Objects\n\n- `` `a` # @b ``\n\n  ````diff\n  +x\n  ```\n  <img>\n  ````\n\n"
        );
    }
}
