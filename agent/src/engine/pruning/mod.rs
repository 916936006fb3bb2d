//! Deleting what a policy no longer wants, and only when sure.
//!
//! A signed [`mark`] on each object says whose it is. The [`ledger`] sets marks against wants,
//! and [`stock`] fills it after a start. A [`review`] sorts the difference into what to pass on,
//! what is in [`doubt`] and what to delete; the [`guard`] may hold the last. [`errands`] do the I/O.

pub mod doubt;
pub mod errands;
pub mod guard;
pub mod ledger;
pub mod mark;
pub mod review;
pub mod stock;
