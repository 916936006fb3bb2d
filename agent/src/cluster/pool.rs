//! Connections to a cluster, all given up together once one has gone silent.
//!
//! When a firewall forgets our connections, the idle ones are dead too, and each would cost the
//! request that picks it a whole timeout.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kube::{Client, Config, client::Body};
use tokio::time::Instant;

/// A request that is abandoned after this long without a byte has probably timed out.
const SUSPICIOUS: Duration = Duration::from_secs(8);

pub type Answer = Response<StreamBody<BoxStream<'static, kube::Result<Frame<Bytes>>>>>;

pub struct Pool {
    pub client: Client,
    config: Config,
    suspect: AtomicBool,
}

/// Lives as long as one request and its answer.
struct Listener {
    pool: Arc<Pool>,
    heard: Instant,
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.heard.elapsed() > SUSPICIOUS {
            self.pool.suspect.store(true, Ordering::Relaxed);
        }
    }
}

impl Pool {
    pub fn new(config: Config) -> kube::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            client: Client::try_from(config.clone())?,
            config,
            suspect: AtomicBool::new(false),
        }))
    }

    /// Replaces a suspect pool with an empty one. Requests in flight go on.
    pub fn healthy(pool: &mut Arc<Self>) -> kube::Result<Arc<Self>> {
        if pool.suspect.load(Ordering::Relaxed) {
            *pool = Self::new(pool.config.clone())?;
        }
        Ok(pool.clone())
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Answer> {
        let mut listener = Listener {
            pool: self,
            heard: Instant::now(),
        };
        let response = listener.pool.client.send(request).await?;
        listener.heard = Instant::now();
        Ok(response.map(|body| {
            let frames = stream::unfold((body, listener), |(mut body, mut listener)| async move {
                let frame = body.frame().await;
                listener.heard = Instant::now();
                Some((frame?, (body, listener)))
            });
            StreamBody::new(frames.fuse().boxed())
        }))
    }
}
