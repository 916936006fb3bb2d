//! Finds the hub and connects to it.

pub mod contexts;
pub mod events;
pub mod filter;
pub mod pages;

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use muster_proto::{
    Bearer, Channel, ConnectError, MAX_MESSAGE_BYTES,
    v1::{self, hub_service_client::HubServiceClient},
};
use tonic::{Code, Status, service::interceptor::InterceptedService};

use self::contexts::Contexts;
use crate::{Global, input};

pub type Client = HubServiceClient<InterceptedService<Channel, Bearer>>;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct HubArgs {
    /// The hub's address [default: the current context, else the hub of the state directory]
    #[arg(long, env = "MUSTER_HUB", value_name = "HOST:PORT")]
    hub: Option<String>,
    /// The hub's CA certificate
    #[arg(long, env = "MUSTER_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A file that holds a token for the hub
    #[arg(long, env = "MUSTER_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A hub that `muster context add` saved, or `local`
    #[arg(long, env = "MUSTER_HUB_CONTEXT", value_name = "NAME")]
    hub_context: Option<String>,
}

impl HubArgs {
    pub async fn connect(&self, global: &Global) -> anyhow::Result<Client> {
        self.connect_from(&global.state_dir()).await
    }

    async fn connect_from(&self, state_dir: &Path) -> anyhow::Result<Client> {
        let saved = Contexts::load(state_dir)?.choose(self.hub_context.as_deref())?;
        let (address, usual_ca, usual_token) = match saved {
            Some(saved) => (Some(saved.hub), saved.ca, saved.token_file),
            None => (
                None,
                state_dir.join("ca.crt"),
                state_dir.join("admin.token"),
            ),
        };
        let address = match self.hub.clone().or(address) {
            Some(address) => address,
            None => local_address(state_dir)?,
        };
        ensure!(
            self.hub.is_none() || self.ca.is_some() || usual_ca.exists(),
            "--hub needs --ca and --token-file"
        );
        let ca = read(self.ca.as_ref().unwrap_or(&usual_ca), "the hub's CA")?;
        let token_file = match &self.token_file {
            Some(file) => file,
            // One hub's token must never be shown to another.
            None if fs::read_to_string(&usual_ca).is_ok_and(|usual| usual == ca) => &usual_token,
            None => bail!("--ca names another hub, so --token-file is needed too"),
        };
        open(&address, &ca, &read(token_file, "the token")?).await
    }
}

/// Connects to a hub whose address, CA and token are at hand.
pub async fn open(address: &str, ca: &str, token: &str) -> anyhow::Result<Client> {
    ensure!(
        ca.contains("BEGIN CERTIFICATE"),
        "the hub's CA is not a PEM certificate"
    );
    let bearer = Bearer::new(token)?;
    let channel = muster_proto::connect(address, ca, None).await?;
    Ok(HubServiceClient::with_interceptor(channel, bearer)
        .max_decoding_message_size(MAX_MESSAGE_BYTES))
}

fn read(file: &Path, what: &str) -> anyhow::Result<String> {
    let text = fs::read_to_string(file)
        .with_context(|| format!("cannot read {what} from {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn local_address(state_dir: &Path) -> anyhow::Result<String> {
    let file = state_dir.join("hub.address");
    match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(NoLocalHub(state_dir.into()))
        }
        result => result.with_context(|| format!("cannot read {}", file.display())),
    }
}

#[derive(Debug)]
struct NoLocalHub(PathBuf);

impl fmt::Display for NoLocalHub {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.0.display();
        write!(
            out,
            "no hub is running in {folder}: start one with `muster up` or `muster hub`, or pass --hub"
        )
    }
}

/// Whether the hub could not be reached, so that trying again may help.
pub fn is_outage(error: &anyhow::Error) -> bool {
    // A status that has a cause was made by the transport, not sent by the hub.
    let broken = |status: &Status| {
        matches!(status.code(), Code::Unavailable | Code::Cancelled)
            || std::error::Error::source(status).is_some()
    };
    error.is::<NoLocalHub>()
        || matches!(error.downcast_ref(), Some(ConnectError::Unreachable { .. }))
        || error.downcast_ref().is_some_and(broken)
}

/// Reads what `-f` names, for the hub to parse.
pub fn sources(paths: &[PathBuf]) -> anyhow::Result<Vec<v1::Source>> {
    let files = input::read(paths)?;
    let size: usize = files.iter().map(|file| file.bytes.len()).sum();
    ensure!(
        size < MAX_MESSAGE_BYTES,
        "one batch may have {} MiB at most",
        MAX_MESSAGE_BYTES >> 20
    );
    let source = |file: input::Source| v1::Source {
        name: file.name,
        content: Some(v1::source::Content::Data(file.bytes.into())),
    };
    Ok(files.into_iter().map(source).collect())
}

/// Parses a flag such as `30s` or `1h30m`.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
    let duration = humantime::parse_duration(text)?;
    ensure!(duration <= TEN_YEARS, "it is longer than 10 years");
    Ok(duration)
}
