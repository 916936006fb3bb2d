//! Finds the line of a field. Only errors need it, so no positions are kept while reading.

use serde_saphyr::granit_parser::Event;

use super::yaml;

struct Collection {
    path: String,
    is_map: bool,
    /// Keys and values both count.
    nodes: usize,
    key: String,
}

/// The line of `path`, or of its nearest parent that is written, in the document at `first_line`.
pub(super) fn find(text: &str, first_line: usize, path: &str) -> usize {
    let skipped: usize = text
        .split_inclusive('\n')
        .take(first_line - 1)
        .map(str::len)
        .sum();
    let mut open: Vec<Collection> = Vec::new();
    let (mut best_length, mut best_line) = (0, first_line);
    for (event, span) in yaml::events(&text[skipped..]).map_while(Result::ok) {
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            open.pop();
            if open.is_empty() {
                break;
            }
        }
        if !event.is_node() {
            continue;
        }
        let here = open
            .last_mut()
            .map(|parent| parent.enter(&event))
            .unwrap_or_default();
        let leads_there = path
            .strip_prefix(&here)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        if leads_there && here.len() > best_length {
            (best_length, best_line) = (here.len(), first_line + span.start.line() - 1);
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        if is_map || matches!(event, Event::SequenceStart { .. }) {
            open.push(Collection {
                path: here,
                is_map,
                nodes: 0,
                key: String::new(),
            });
        }
    }
    best_line
}

impl Collection {
    /// The path of its next node. A key has the path of its value.
    fn enter(&mut self, event: &Event) -> String {
        let index = self.nodes;
        self.nodes += 1;
        if !self.is_map {
            return format!("{}[{index}]", self.path);
        }
        if index.is_multiple_of(2) {
            self.key = event.scalar().map_or("", |(key, _)| key).to_owned();
        }
        match self.path.as_str() {
            "" => self.key.clone(),
            path => format!("{path}.{}", self.key),
        }
    }
}
