//! Everything that commands print. Nothing here panics on a closed pipe, as `println!` does.

pub mod fleet;
pub mod json;
pub mod style;
mod table;
pub mod text;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Context;
use serde::Serialize;

pub use table::{Cell, Table};

static CLOSED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// How to print the result
    #[arg(
        short = 'o',
        long = "output",
        default_value = "table",
        value_name = "FORMAT"
    )]
    pub format: Format,
}

impl OutputArgs {
    /// Prints `value` as JSON or YAML, or else what `for_people` makes.
    pub fn print<T: Display>(
        &self,
        value: &impl Serialize,
        for_people: impl FnOnce() -> T,
    ) -> anyhow::Result<()> {
        match self.format {
            Format::Table => print(for_people()),
            Format::Json => line(serde_json::to_string_pretty(value)?),
            Format::Yaml => print(serde_saphyr::to_string(value)?),
        }
    }
}

/// Writes to standard output, without colour unless that is a terminal and `NO_COLOR` is unset.
///
/// A closed pipe is no error, so that `muster status | head` keeps its exit status.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    let mut out = anstream::stdout().lock();
    match out
        .write_all(text.to_string().as_bytes())
        .and_then(|()| out.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        result => result.context("cannot write to standard output"),
    }
}

pub fn line(text: impl Display) -> anyhow::Result<()> {
    print(format_args!("{text}\n"))
}

/// Whether the reader of standard output has gone, so that a stream can stop.
pub fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

/// Writes a line for people to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warning(message: &str) {
    note(format_args!(
        "{} {}",
        style::paint(style::YELLOW, "warning:"),
        text::lines(message)
    ));
}

/// Asks a person at a terminal a question. `None` if there is nobody to ask.
pub fn ask(question: &str) -> anyhow::Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(matches!(
        answer.trim().to_lowercase().as_str(),
        "y" | "yes"
    )))
}

pub fn error(error: &anyhow::Error) {
    note(format_args!(
        "{} {}",
        style::paint(style::RED, "error:"),
        text::lines(&describe(error))
    ));
}

/// An error and its causes, on one line.
pub fn describe(error: &anyhow::Error) -> String {
    muster_proto::describe(error.as_ref())
}
