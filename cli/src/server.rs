//! What the hub and the agent share as processes: health, metrics and signals.

use std::{net::SocketAddr, path::Path, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{encoding::text::encode, metrics::gauge::Gauge, registry::Registry};
use tokio::{
    net::TcpListener,
    runtime::Handle,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(clap::Args)]
pub struct HttpArgs {
    /// Where to serve /healthz, /readyz and /metrics. Port 0 picks a free one
    #[arg(
        long,
        env = "MUSTER_HTTP_LISTEN",
        default_value = "127.0.0.1:0",
        value_name = "ADDRESS"
    )]
    pub http_listen: SocketAddr,
}

/// Serves health and metrics in the background, and writes `http.address` in `state_dir`, which must exist.
pub async fn serve(
    args: &HttpArgs,
    state_dir: &Path,
    mut registry: Registry,
    ready: impl Fn() -> bool + Send + Sync + 'static,
) -> anyhow::Result<SocketAddr> {
    let (listener, address) = listen(args.http_listen).await?;
    let tasks = Gauge::<i64>::default();
    registry.register("muster_tasks", "Tasks alive in this process", tasks.clone());
    let (ready, registry) = (Arc::new(ready), Arc::new(registry));
    let readiness = move || async move {
        if ready() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
        }
    };
    let metrics = move || async move {
        tasks.set(Handle::current().metrics().num_alive_tasks() as i64);
        let mut text = String::new();
        encode(&mut text, &registry)
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics));
    tokio::spawn(axum::serve(listener, routes).into_future());

    muster_proto::files::write_private(state_dir.join("http.address"), address.to_string())?;
    tracing::info!(%address, "serving health and metrics");
    Ok(address)
}

/// Binds the address, and gives the one that was really taken.
pub async fn listen(address: SocketAddr) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let taken = listener.local_addr()?;
    Ok((listener, taken))
}

/// Cancelled by the first SIGTERM or SIGINT from now on. A second one ends the process at once.
pub fn shutdown() -> CancellationToken {
    let token = CancellationToken::new();
    let [mut terminate, mut interrupt] = [SignalKind::terminate(), SignalKind::interrupt()]
        .map(|kind| signal(kind).expect("the runtime handles signals"));
    let stop = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(1);
            }
            stop.cancel();
        }
    });
    token
}
