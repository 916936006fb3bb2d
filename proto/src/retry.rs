//! Delays between attempts. The only user of the `backoff` crate.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff as _};

/// Doubling delays that never give up. Each is spread by half either way, so that peers who
/// failed together do not return together.
#[derive(Debug, Clone)]
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    /// `first` and `max` are the averages of the first delay and of the longest ones.
    pub fn new(first: Duration, max: Duration) -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(first)
                .with_max_interval(max)
                .with_multiplier(2.0)
                .with_randomization_factor(0.5)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    /// For an agent that has lost the hub: short enough for a failover, and spread enough that a
    /// whole fleet does not arrive at once.
    pub fn reconnect() -> Self {
        Self::new(Duration::from_millis(500), Duration::from_secs(4))
    }

    /// How long to wait before the next attempt.
    #[allow(clippy::should_implement_trait)] // An iterator's `None` could never happen.
    pub fn next(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    /// Starts again from the first delay.
    pub fn reset(&mut self) {
        self.0.reset();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn delays_grow_to_a_spread_around_the_maximum_and_reset() {
        let second = Duration::from_secs(1);
        let mut backoff = Backoff::new(second, 8 * second);
        let late: BTreeSet<_> = (0..50).map(|_| backoff.next()).skip(4).collect();
        assert!(late.len() > 40);
        assert!(
            late.iter()
                .all(|delay| (4 * second..13 * second).contains(delay))
        );
        backoff.reset();
        assert!(backoff.next() < 2 * second);
    }
}
