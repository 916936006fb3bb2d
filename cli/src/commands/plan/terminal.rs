//! A plan for a terminal.

use std::fmt;

use muster_proto::v1::Action;

use super::outline::Outline;
use crate::output::{
    style::{self, paint},
    text,
};

pub struct Terminal(pub Outline);

impl fmt::Display for Terminal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for section in &self.0.sections {
            let style = if section.warning {
                style::YELLOW.bold()
            } else {
                style::BOLD
            };
            writeln!(out, "{}", paint(style, section.title))?;
            for item in &section.items {
                let style = match item.action {
                    Action::Unspecified => style::PLAIN,
                    Action::Create => style::GREEN,
                    Action::Update => style::YELLOW,
                    Action::Recreate | Action::Delete => style::RED,
                };
                writeln!(out, "  {}", paint(style, &item.headline))?;
                for (label, detail) in &item.details {
                    writeln!(
                        out,
                        "    {} {}",
                        paint(style::DIM, format_args!("{label}:")),
                        text::line(detail)
                    )?;
                }
                out.write_str(&style::diff(&item.diff, 6))?;
            }
            writeln!(out)?;
        }
        writeln!(out, "{}", paint(style::BOLD, &self.0.total))
    }
}
