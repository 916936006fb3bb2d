//! Running units: the queue, the dispatcher, and what one job reads and writes.

pub mod decide;
pub mod dispatch;
mod enforce;
mod fight;
mod handover;
pub mod job;
mod pacing;
pub mod peek;
pub mod queue;
pub mod render;
pub mod view;
pub mod wants;
