//! `muster ui`: a read-only dashboard. The browser never sees the hub's token.

mod assets;
mod live;
mod queries;

use std::{net::SocketAddr, sync::Arc};

use anyhow::ensure;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderName, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use muster_proto::v1::WatchRequest;
use tokio::sync::watch;

use crate::{
    Exit, Global,
    client::{HubArgs, events::Follower},
    output, server,
};

/// With trusted types required, the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(clap::Args)]
#[command(
    after_help = "The address that it prints holds a random token, which is all that a reader needs.

Examples:
  muster ui
  muster ui --hub-context prod --listen 127.0.0.1:8080"
)]
pub struct Args {
    /// Where to serve it: a loopback address. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS")]
    listen: SocketAddr,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    ensure!(
        args.listen.ip().is_loopback(),
        "the dashboard has no TLS, so it serves only on loopback; forward its port with ssh -L"
    );
    let recent = WatchRequest {
        replay: 1000,
        ..Default::default()
    };
    let (follower, hub) = Follower::start(args.hub, global, recent).await?;
    let (listener, address) = server::listen(args.listen).await?;
    let (publisher, live) = watch::channel(live::Live::new(hub));

    let root: Arc<str> = format!("/{:032x}/", rand::random::<u128>()).into();
    let pages = assets::routes().merge(queries::routes()).with_state(live);
    let routes = Router::new()
        .nest(&root, pages)
        .layer(middleware::from_fn_with_state(root.clone(), guard));
    let stop = server::shutdown();
    output::line(format_args!("http://{address}{root}"))?;
    output::note("The dashboard is at this address. Ctrl-C stops it.");
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => served?,
        followed = live::follow(follower, publisher) => followed?,
        () = stop.cancelled() => {}
    }
    Ok(Exit::Fine)
}

/// The token is in the path, not in a cookie, since browsers share cookies between local ports.
async fn guard(State(root): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request
        .uri()
        .path()
        .as_bytes()
        .get(..root.len())
        .unwrap_or_default();
    if verify_slices_are_equal(given, root.as_bytes()).is_err() {
        return (
            StatusCode::FORBIDDEN,
            "Open the whole address that `muster ui` printed.\n",
        )
            .into_response();
    }
    (HEADERS, next.run(request).await).into_response()
}
