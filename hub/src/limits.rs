//! Every limit that the hub sets on its callers. `docs/hub.md` lists them.

use std::time::Duration;

/// An enrolment or renewal, which anyone may send.
pub const ENROLMENT_BYTES: usize = 64 << 10;
/// Where a stream starts a new message.
pub const CHUNK_BYTES: usize = 1 << 20;
/// Where a page ends, to stay under the 4 MiB that gRPC clients accept by default.
pub const PAGE_BYTES: usize = 3 << 20;

pub const WATCH_CLIENTS: usize = 256;
/// Events kept for clients that resume or fall behind.
pub const EVENTS: usize = 50_000;
/// Older events go, but for the newest `EVENTS_AT_ANY_AGE`.
pub const EVENT_LIFE: Duration = Duration::from_secs(300);
pub const EVENTS_AT_ANY_AGE: usize = 1_000;

/// From one address within `LOGIN_WINDOW`.
pub const FAILED_LOGINS: u32 = 20;
pub const LOGIN_WINDOW: Duration = Duration::from_secs(60);
pub const TOKENS: usize = 1_000;

/// Live agents that claim one cluster.
pub const AGENTS_PER_CLUSTER: usize = 8;
/// Policies, selections or rolls that one agent may report, each.
pub const REPORTED_ENTRIES: usize = 20_000;
/// Namespaces in one selection or roll.
pub const REPORTED_NAMESPACES: usize = 500_000;
/// One policy's result on one cluster.
pub const RESULT_BYTES: usize = 256 << 10;
/// The claims of one cluster.
pub const FACTS_BYTES: usize = 64 << 10;
/// Kinds remembered for one pruning policy.
pub const KINDS: usize = 1_000;

/// How long an agent has to say hello, or to answer a question.
pub const AGENT_TIMEOUT: Duration = Duration::from_secs(15);
/// The longest `Wait` or `Plan`.
pub const LONGEST_CALL: Duration = Duration::from_secs(24 * 3600);
