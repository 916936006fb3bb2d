//! A watch that outlives the hub's restarts.

use std::{path::PathBuf, time::Duration};

use muster_proto::{
    retry::Backoff,
    v1::{WatchRequest, WatchResponse},
};
use tonic::{Status, Streaming};

use super::{Client, HubArgs, is_outage};
use crate::Global;

pub enum News {
    Events(WatchResponse),
    /// The hub has gone. Said once for each outage.
    Lost(anyhow::Error),
    /// It is back, perhaps at another address.
    Back(Client),
}

pub struct Follower {
    hub: HubArgs,
    state_dir: PathBuf,
    request: WatchRequest,
    stream: Option<Streaming<WatchResponse>>,
}

impl Follower {
    /// Fails if the hub cannot be reached now.
    pub async fn start(
        hub: HubArgs,
        global: &Global,
        request: WatchRequest,
    ) -> anyhow::Result<(Self, Client)> {
        let mut follower = Self {
            hub,
            state_dir: global.state_dir(),
            request,
            stream: None,
        };
        let client = follower.open().await?;
        Ok((follower, client))
    }

    async fn open(&mut self) -> anyhow::Result<Client> {
        let mut client = self.hub.connect_from(&self.state_dir).await?;
        self.stream = Some(client.watch(self.request.clone()).await?.into_inner());
        Ok(client)
    }

    /// Fails only if the hub refuses the watch, as it does for a revoked token.
    pub async fn next(&mut self) -> anyhow::Result<News> {
        let Some(stream) = &mut self.stream else {
            return self.reopen().await.map(News::Back);
        };
        let error = anyhow::Error::from(match stream.message().await {
            Ok(Some(response)) => {
                self.request.cursor.clone_from(&response.cursor);
                return Ok(News::Events(response));
            }
            Ok(None) => Status::unavailable("the hub ended the stream"),
            Err(status) => status,
        });
        self.stream = None;
        if is_outage(&error) {
            Ok(News::Lost(error))
        } else {
            Err(error)
        }
    }

    async fn reopen(&mut self) -> anyhow::Result<Client> {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
        loop {
            tokio::time::sleep(backoff.next()).await;
            match self.open().await {
                Err(error) if is_outage(&error) => {}
                result => return result,
            }
        }
    }
}
