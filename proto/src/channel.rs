//! Connections to the hub.

use std::{error::Error, io, time::Duration};

use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::Interceptor,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri},
};

use crate::tls::HUB_NAME;

/// The largest message that either end accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With the timeout below, a connection that swallows bytes is dropped within 35 s.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(20);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(15);

/// Why there is no connection to the hub.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the hub address {0:?} is not of the form HOST:PORT")]
    Address(String),
    #[error("the hub's CA or the client certificate is unusable: {0}")]
    Credentials(String),
    #[error("cannot reach the hub at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("the server at {address} is not the expected hub: {cause}")]
    Untrusted { address: String, cause: String },
    #[error("the token has characters that no token has")]
    Token,
}

/// Describes a connection to the hub at `HOST:PORT` that trusts only `ca_pem`.
pub fn endpoint(
    address: &str,
    ca_pem: impl AsRef<[u8]>,
    identity: Option<Identity>,
) -> Result<Endpoint, ConnectError> {
    let authority = address.trim();
    let authority = authority.strip_prefix("https://").unwrap_or(authority);
    let uri = format!("https://{authority}")
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.port().is_some() && uri.path() == "/")
        .ok_or_else(|| ConnectError::Address(address.to_owned()))?;
    let mut tls = ClientTlsConfig::new()
        .domain_name(HUB_NAME)
        .ca_certificate(Certificate::from_pem(ca_pem))
        .timeout(CONNECT_TIMEOUT);
    if let Some(identity) = identity {
        tls = tls.identity(identity);
    }
    Endpoint::from(uri)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
        .keep_alive_while_idle(true)
        .tls_config(tls)
        .map_err(|error| ConnectError::Credentials(root_cause(&error).to_string()))
}

/// Connects to the hub at `HOST:PORT`, trusting only `ca_pem`.
pub async fn connect(
    address: &str,
    ca_pem: impl AsRef<[u8]>,
    identity: Option<Identity>,
) -> Result<Channel, ConnectError> {
    let endpoint = endpoint(address, ca_pem, identity)?;
    endpoint.connect().await.map_err(|error| {
        let root = root_cause(&error);
        let (address, cause) = (address.to_owned(), root.to_string());
        let tls = root
            .downcast_ref::<io::Error>()
            .and_then(io::Error::get_ref);
        match tls.and_then(|error| error.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                ConnectError::Untrusted { address, cause }
            }
            _ => ConnectError::Unreachable { address, cause },
        }
    })
}

/// tonic's own message is only "transport error".
fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

/// Adds `authorization: Bearer TOKEN` to every call.
#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Bearer {
    /// Space around the token, such as a file's last newline, is not part of it.
    pub fn new(token: &str) -> Result<Self, ConnectError> {
        let mut value = MetadataValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| ConnectError::Token)?;
        value.set_sensitive(true);
        Ok(Self(value))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert("authorization", self.0.clone());
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        for address in ["hub", "http://hub:7443", "hub:7443/api", "a b:1", ""] {
            let result = endpoint(address, "", None);
            assert!(matches!(result, Err(ConnectError::Address(_))), "{address}");
        }
        for address in ["hub:7443", "https://hub:7443", "[::1]:7443", "hub:7443\n"] {
            assert!(endpoint(address, "", None).is_ok(), "{address}");
        }
    }
}
