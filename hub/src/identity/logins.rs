//! Counts failed logins by address.

use std::{collections::HashMap, net::IpAddr};

use tokio::time::Instant;

use crate::limits::{FAILED_LOGINS, LOGIN_WINDOW};

/// Beyond this many addresses in one window, the rest are counted as one.
const ADDRESSES: usize = 10_000;

pub struct FailedLogins {
    since: Instant,
    counts: HashMap<Option<IpAddr>, u32>,
}

impl Default for FailedLogins {
    fn default() -> Self {
        Self {
            since: Instant::now(),
            counts: HashMap::new(),
        }
    }
}

impl FailedLogins {
    pub fn is_over_limit(&mut self, address: Option<IpAddr>) -> bool {
        let key = self.key(address);
        self.counts
            .get(&key)
            .is_some_and(|&count| count >= FAILED_LOGINS)
    }

    pub fn record(&mut self, address: Option<IpAddr>) {
        let key = self.key(address);
        *self.counts.entry(key).or_default() += 1;
    }

    fn key(&mut self, address: Option<IpAddr>) -> Option<IpAddr> {
        if self.since.elapsed() >= LOGIN_WINDOW {
            *self = Self::default();
        }
        address.filter(|_| self.counts.len() < ADDRESSES || self.counts.contains_key(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_limit_holds_for_one_address_and_one_window() {
        let [guesser, other] = [1, 2].map(|host| Some(IpAddr::from([192, 0, 2, host])));
        let mut logins = FailedLogins::default();
        (0..FAILED_LOGINS).for_each(|_| logins.record(guesser));
        assert!(logins.is_over_limit(guesser));
        assert!(!logins.is_over_limit(other));
        tokio::time::advance(LOGIN_WINDOW).await;
        assert!(!logins.is_over_limit(guesser));
    }
}
