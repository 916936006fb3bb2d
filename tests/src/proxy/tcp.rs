//! Faults in a byte stream.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// Connections are numbered as they arrive, so that a fault can apply to the open ones alone.
#[derive(Clone, Copy, Default)]
struct Faults {
    refusing: bool,
    stalled: bool,
    bytes_per_second: Option<u32>,
    cut_below: u64,
    swallowed_below: u64,
    abandoned_below: u64,
}

#[derive(Default)]
struct Counters {
    connections: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

/// A TCP proxy. TLS passes through it untouched.
pub struct Proxy {
    address: SocketAddr,
    faults: watch::Sender<Faults>,
    counters: Arc<Counters>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(upstream: SocketAddr) -> Self {
        assert!(upstream.ip().is_loopback(), "tests stay on this machine");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .expect("a free port");
        let (faults, watcher) = watch::channel(Faults::default());
        let counters = Arc::<Counters>::default();
        Self {
            address: listener.local_addr().expect("an address"),
            _task: AbortOnDropHandle::new(tokio::spawn(accept(
                listener,
                upstream,
                watcher,
                counters.clone(),
            ))),
            faults,
            counters,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many connections have arrived, refused ones included.
    pub fn connections(&self) -> u64 {
        self.counters.connections.load(Relaxed)
    }

    /// Bytes passed from clients to the server.
    pub fn bytes_sent(&self) -> u64 {
        self.counters.sent.load(Relaxed)
    }

    /// Bytes passed from the server to clients.
    pub fn bytes_received(&self) -> u64 {
        self.counters.received.load(Relaxed)
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.faults
            .send_modify(|faults| faults.cut_below = self.connections());
    }

    /// Closes the open connections, and new ones too until [`Proxy::heal`].
    pub fn partition(&self) {
        self.faults.send_modify(|faults| faults.refusing = true);
        self.cut();
    }

    /// Holds all bytes back until [`Proxy::heal`].
    pub fn stall(&self) {
        self.faults.send_modify(|faults| faults.stalled = true);
    }

    /// The open connections lose all bytes from now on, and neither end sees a close. New ones work.
    pub fn swallow(&self) {
        self.faults
            .send_modify(|faults| faults.swallowed_below = self.connections());
    }

    /// Closes the client's end of the open connections. The server sees only silence.
    pub fn abandon(&self) {
        self.faults
            .send_modify(|faults| faults.abandoned_below = self.connections());
    }

    /// Limits each direction of each connection until [`Proxy::heal`].
    pub fn throttle(&self, bytes_per_second: u32) {
        self.faults
            .send_modify(|faults| faults.bytes_per_second = Some(bytes_per_second));
    }

    /// Ends a partition, a stall and a throttle.
    pub fn heal(&self) {
        self.faults.send_modify(|faults| {
            (faults.refusing, faults.stalled, faults.bytes_per_second) = (false, false, None);
        });
    }
}

async fn accept(
    listener: TcpListener,
    upstream: SocketAddr,
    faults: watch::Receiver<Faults>,
    counters: Arc<Counters>,
) {
    let mut relays = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let number = counters.connections.fetch_add(1, Relaxed);
        if !faults.borrow().refusing {
            let connection = Connection {
                number,
                faults: faults.clone(),
                counters: counters.clone(),
            };
            relays.spawn(connection.relay(client, upstream));
        }
        while relays.try_join_next().is_some() {}
    }
}

struct Connection {
    number: u64,
    faults: watch::Receiver<Faults>,
    counters: Arc<Counters>,
}

impl Connection {
    async fn until(&self, condition: impl Fn(&Faults) -> bool) -> io::Result<Faults> {
        self.faults
            .clone()
            .wait_for(condition)
            .await
            .map(|faults| *faults)
            .map_err(io::Error::other)
    }

    async fn relay(self, mut client: TcpStream, upstream: SocketAddr) -> io::Result<()> {
        let mut server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::select! {
            _ = self.pump(from_client, to_server, &self.counters.sent) => {}
            _ = self.pump(from_server, to_client, &self.counters.received) => {}
            _ = self.until(|faults| self.number < faults.cut_below.max(faults.abandoned_below)) => {}
        }
        let faults = *self.faults.borrow();
        let abandoned = self.number < faults.abandoned_below;
        let _still_open = (!abandoned).then_some(client);
        if abandoned || self.number < faults.swallowed_below {
            self.until(|faults| self.number < faults.cut_below).await?;
        }
        Ok(())
    }

    async fn pump(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        total: &AtomicU64,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 16 * 1024];
        loop {
            let length = from.read(&mut buffer).await?;
            let faults = self.until(|faults| !faults.stalled).await?;
            if length == 0 {
                return Ok(());
            }
            if self.number < faults.swallowed_below {
                continue;
            }
            if let Some(rate) = faults.bytes_per_second {
                let delay = Duration::from_secs_f64(length as f64 / f64::from(rate));
                let healed = self.until(|faults| faults.bytes_per_second.is_none());
                tokio::time::timeout(delay, healed).await.ok();
            }
            to.write_all(&buffer[..length]).await?;
            total.fetch_add(length as u64, Relaxed);
        }
    }
}
