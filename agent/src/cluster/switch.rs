//! A kube client whose credentials can be replaced under it, with the rate limit on top.

use std::{
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{Request, StatusCode};
use kube::{Client, client::Body};
use tokio::sync::Mutex;
use tower::{BoxError, service_fn};

use super::pool::{Answer, Pool};

/// A cap on the requests to one cluster. Watches are exempt, as in client-go.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit(Quota);

impl RateLimit {
    /// `burst` defaults to one second's worth. `None` unless `per_second` is positive.
    pub fn new(per_second: f64, burst: Option<NonZeroU32>) -> Option<Self> {
        let quota = Quota::with_period(Duration::try_from_secs_f64(per_second.recip()).ok()?)?;
        let burst = burst.or(NonZeroU32::new(per_second.ceil() as u32))?;
        Some(Self(quota.allow_burst(burst)))
    }
}

/// Lets requests through at the rate, first come first served.
pub struct Limiter(Option<Mutex<DefaultDirectRateLimiter>>);

impl Limiter {
    pub fn new(limit: Option<RateLimit>) -> Self {
        Self(limit.map(|limit| Mutex::new(RateLimiter::direct(limit.0))))
    }

    pub async fn turn(&self) {
        if let Some(limiter) = &self.0 {
            limiter.lock().await.until_ready().await;
        }
    }
}

/// Sends each request through the latest client that is known to reach the right cluster.
pub struct Switch {
    /// Until there is such a client, why not.
    current: parking_lot::Mutex<Result<Arc<Pool>, String>>,
    unauthorized: AtomicBool,
    pub limiter: Limiter,
}

impl Switch {
    pub fn new(limit: Option<RateLimit>) -> Arc<Self> {
        Arc::new(Self {
            current: parking_lot::Mutex::new(Err("the cluster has not been reached yet".into())),
            unauthorized: AtomicBool::new(false),
            limiter: Limiter::new(limit),
        })
    }

    pub fn client(self: &Arc<Self>) -> Client {
        let switch = self.clone();
        let service = service_fn(move |request| switch.clone().send(request));
        Client::new(service, "default")
    }

    pub fn set(&self, current: Result<Arc<Pool>, String>) {
        *self.current.lock() = current;
        self.unauthorized.store(false, Ordering::Relaxed);
    }

    /// Whether the server has turned the current credentials down.
    pub fn is_unauthorized(&self) -> bool {
        self.unauthorized.load(Ordering::Relaxed)
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Answer, BoxError> {
        if !is_watch(&request) {
            self.limiter.turn().await;
        }
        let pool = match &mut *self.current.lock() {
            Ok(pool) => Pool::healthy(pool)?,
            Err(reason) => return Err(reason.as_str().into()),
        };
        let response = pool.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.unauthorized.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }
}

fn is_watch(request: &Request<Body>) -> bool {
    let query = request.uri().query().unwrap_or_default();
    query
        .split('&')
        .any(|pair| matches!(pair, "watch=true" | "watch=1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_positive_rate_is_a_limit() {
        for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(RateLimit::new(rate, None).is_none(), "{rate}");
        }
        assert_eq!(RateLimit::new(0.5, None).unwrap().0.burst_size().get(), 1);
    }
}
