//! What one render may cost. Work is counted, not timed, so a verdict does not depend on load.

use std::cell::Cell;

/// Bytes of template source.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Steps for one object definition or message, which may be rendered once per namespace.
pub const OBJECT_STEPS: usize = 250_000;
/// Steps for `object-templates-raw` or a hub render, which cover a whole policy.
pub const POLICY_STEPS: usize = 2_000_000;
/// Blocks and parentheses inside one another, in the source.
pub const NESTING: usize = 50;
/// Blocks, parentheses and `template` calls inside one another, while running.
pub const CALL_DEPTH: usize = 150;
/// Maps and lists inside one another.
pub const DATA_DEPTH: usize = 100;
/// Bytes of output, and of any one string.
pub const TEXT_BYTES: usize = 8 << 20;
/// Bytes that functions read and produce, in all.
pub const DATA_BYTES: usize = 128 << 20;

/// What one element of a list or map counts as.
pub(crate) const ELEMENT_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error("the template is larger than the limit of {} MiB", SOURCE_BYTES >> 20)]
    Source,
    #[error("the template ran past the limit of {0} steps")]
    Steps(usize),
    #[error("blocks and parentheses are nested past the limit of {NESTING}")]
    Nesting,
    #[error("template calls are nested past the limit of {CALL_DEPTH}")]
    CallDepth,
    #[error("a value contains itself or is nested past the limit of {DATA_DEPTH}")]
    DataDepth,
    #[error("the text grew past the limit of {} MiB", TEXT_BYTES >> 20)]
    Text,
    #[error("the template handled more data than the limit of {} MiB", DATA_BYTES >> 20)]
    Data,
}

pub(crate) struct Budget {
    step_limit: usize,
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    pub fn new(step_limit: usize) -> Self {
        Self {
            step_limit,
            steps: Cell::new(0),
            bytes: Cell::new(0),
        }
    }

    pub fn steps(&self, count: usize) -> Result<(), Limit> {
        spend(&self.steps, count, self.step_limit).ok_or(Limit::Steps(self.step_limit))
    }

    pub fn bytes(&self, count: usize) -> Result<(), Limit> {
        spend(&self.bytes, count, DATA_BYTES).ok_or(Limit::Data)
    }

    pub fn elements(&self, count: usize) -> Result<(), Limit> {
        self.bytes(count.saturating_mul(ELEMENT_BYTES))
    }

    /// Pays for one node of a recursive walk. Shared and cyclic values make such walks unbounded.
    pub fn visit(&self, depth: usize) -> Result<(), Limit> {
        if depth > DATA_DEPTH {
            return Err(Limit::DataDepth);
        }
        self.elements(2)
    }
}

fn spend(spent: &Cell<usize>, count: usize, limit: usize) -> Option<()> {
    spent.set(spent.get().saturating_add(count));
    (spent.get() <= limit).then_some(())
}

/// Refuses a string of this length, before it is built.
pub(crate) fn check_text(length: usize) -> Result<(), Limit> {
    if length > TEXT_BYTES {
        Err(Limit::Text)
    } else {
        Ok(())
    }
}
