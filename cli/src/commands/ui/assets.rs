//! The dashboard's files, served as they are written.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

macro_rules! asset {
    ($path:literal, $media:expr, $file:literal) => {
        (
            $path,
            $media,
            include_str!(concat!("../../../dashboard", $file)),
        )
    };
    ($path:literal, $media:expr) => {
        asset!($path, $media, $path)
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: &[(&str, &str, &str)] = &[
    asset!("/", "text/html; charset=utf-8", "/index.html"),
    asset!("/icon.svg", "image/svg+xml"),
    asset!("/style.css", "text/css; charset=utf-8"),
    asset!("/api.js", SCRIPT),
    asset!("/app.js", SCRIPT),
    asset!("/dom.js", SCRIPT),
    asset!("/heatmap.js", SCRIPT),
    asset!("/panels.js", SCRIPT),
    asset!("/widgets.js", SCRIPT),
    asset!("/pages/clusters.js", SCRIPT),
    asset!("/pages/fleet.js", SCRIPT),
    asset!("/pages/namespaces.js", SCRIPT),
    asset!("/pages/policies.js", SCRIPT),
    asset!("/pages/rolls.js", SCRIPT),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS
        .iter()
        .fold(Router::new(), |routes, &(path, media, content)| {
            routes.route(path, get(([(CONTENT_TYPE, media)], content)))
        })
}
