//! Templates inside YAML documents.

mod document;
mod output;
mod unquote;
mod write;

use serde_json::Value as Json;

pub(crate) use document::Document;
pub(crate) use output::{Piece, Pieces};
pub(crate) use unquote::unquote_typed_values;
pub(crate) use write::escape;
pub use write::to_yaml;

use crate::error::Fault;

/// Reads one document: duplicate keys fail, `yes` is a string and `0644` is octal.
pub(crate) fn parse(text: &str) -> Result<Json, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}

/// The parser's message may quote the text, so a sensitive render gets only the line.
pub(crate) fn invalid_output(error: &serde_saphyr::Error, sensitive: bool) -> Fault {
    let detail = match error.location() {
        _ if !sensitive => format!(": {error}"),
        Some(location) => format!(
            " at its line {}; the details are hidden because it holds a Secret",
            location.line()
        ),
        None => String::new(),
    };
    Fault::Yaml(format!("the template's output is not valid YAML{detail}"))
}
