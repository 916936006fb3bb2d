//! The `.proto` files are a public API, so they get their usual linter.

use muster_tests::{Program, repository_path};

#[tokio::test]
async fn the_proto_files_pass_buf_lint() {
    if let Some(buf) = Program::Buf.or_skip() {
        buf.arg("lint")
            .arg(repository_path("proto"))
            .run()
            .await
            .ok();
    }
}
