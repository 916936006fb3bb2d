//! Plans, the deletion guard and waivers.

mod guard;
mod plans;
mod waivers;

use muster_tests::*;

use crate::pruning::{add_tenants, keeps, placed, wait_withdrawn};
