//! Waiting on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long any wait may take: `MUSTER_TEST_PATIENCE` seconds, or two minutes.
pub fn patience() -> Duration {
    Duration::from_secs(setting("MUSTER_TEST_PATIENCE").unwrap_or(120))
}

/// The value of an environment variable, if it is set.
pub fn setting<T: std::str::FromStr<Err: Debug>>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|error| panic!("{name}={text}: {error:?}")),
    )
}

/// What a probe may return: `bool`, `Option`, or a `Result` whose error says what it saw.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "not yet".into())
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Repeats `probe` until it succeeds. Panics with its last answer when [`patience`] runs out.
pub async fn eventually<O: Outcome>(what: &str, mut probe: impl AsyncFnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        match probe().await.into_result() {
            Ok(value) => return value,
            Err(last) => assert!(
                start.elapsed() < patience(),
                "timed out waiting for {what}; last seen: {last}"
            ),
        }
        let pause = start.elapsed() / 8;
        tokio::time::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(500)))
            .await;
    }
}

/// Repeats `probe` until its value passes `accept`, and returns that value.
pub async fn eventually_where<T: Debug>(
    what: &str,
    mut probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    eventually(what, async || {
        let seen = probe().await;
        if accept(&seen) { Ok(seen) } else { Err(seen) }
    })
    .await
}

/// Repeats `probe` until it returns `expected`.
pub async fn eventually_eq<T, E>(what: &str, expected: E, probe: impl AsyncFnMut() -> T)
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    eventually_where(&format!("{what} to be {expected:?}"), probe, |seen| {
        *seen == expected
    })
    .await;
}

/// Awaits `future`, and panics when [`patience`] runs out.
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(patience(), future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}
