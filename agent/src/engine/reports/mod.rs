//! Telling the hub: the stream of changes, and answers to its questions.

pub mod answers;
mod explain;
pub mod facts;
mod future;
pub mod inspect;
pub mod journal;
mod plan;
mod probe;
mod results;
mod rolls;
pub mod stream;
