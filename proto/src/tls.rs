//! TLS settings that the hub and its clients agree on.

/// Every hub certificate carries this name, so clients can verify it at any address.
pub const HUB_NAME: &str = "muster-hub";

/// Makes aws-lc the process's TLS provider. Call it before any connection; repeats are harmless.
pub fn install_provider() {
    // The only failure is that a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
