//! Turns a policy and a view of a cluster into verdicts and the requests that would mend them.
//!
//! [`CompiledPolicy::expand`] gives a unit's [`Target`]s, a target gives one [`Step`] at a time,
//! and a [`Tally`] sums up the [`Finding`]s. The caller makes every request.

mod definition;
mod diff;
mod entry;
mod expand;
mod finding;
mod message;
mod objects;
mod policy;
mod raw;
mod reads;
mod refusal;
mod selection;
mod snapshot;
mod tally;
mod target;
mod trial;
mod view;

pub use definition::{OWNER_ANNOTATION, OWNER_LABEL};
pub use diff::diff;
pub use expand::{Expansion, Missing, Unit};
pub use finding::{Finding, State};
pub use message::TemplateResult;
pub use policy::{CompiledPolicy, GroupKind, Interval};
pub use refusal::{ApiError, Cause};
pub use snapshot::{Snapshot, SnapshotView, Verdict};
pub use tally::Tally;
pub use target::{Claim, Step, Target, Write};
pub use trial::Trial;
pub use view::{ClusterView, Lookup, Resource};

pub use crate::{configuration::Prune, document::Error};
