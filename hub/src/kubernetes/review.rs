//! Lets the management cluster judge a caller's token and rights.

use std::{collections::HashSet, time::Duration};

use anyhow::Context;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::api;
use crate::store::{Access, Review};

/// So also how long a revoked token or right goes on working.
const REMEMBER_FOR: Duration = Duration::from_secs(10);

type Question = ([u8; 32], Access);

pub(super) struct Reviewer {
    client: Client,
    /// Only grants are remembered, so strangers cannot fill it. It is emptied as a whole.
    allowed: Mutex<(Instant, HashSet<Question>)>,
}

impl Reviewer {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            allowed: Mutex::new((Instant::now(), HashSet::new())),
        }
    }

    pub async fn review(&self, token: &str, access: &Access) -> anyhow::Result<Review> {
        let question = (Sha256::digest(token).into(), access.clone());
        {
            let mut allowed = self.allowed.lock();
            if allowed.0.elapsed() > REMEMBER_FOR {
                *allowed = (Instant::now(), HashSet::new());
            }
            if allowed.1.contains(&question) {
                return Ok(Review::Allowed);
            }
        }
        let review = self.ask(token, access).await.map_err(api::plain);
        let review = review.context("the management cluster cannot review the token")?;
        if review == Review::Allowed {
            self.allowed.lock().1.insert(question);
        }
        Ok(review)
    }

    async fn ask(&self, token: &str, access: &Access) -> kube::Result<Review> {
        if token.is_empty() {
            return Ok(Review::Unauthenticated);
        }
        let params = PostParams::default();
        let spec = TokenReviewSpec {
            token: Some(token.into()),
            audiences: None,
        };
        let request = TokenReview {
            spec,
            ..TokenReview::default()
        };
        let status = Api::all(self.client.clone())
            .create(&params, &request)
            .await?
            .status;
        let Some(user) = status
            .filter(|status| status.authenticated == Some(true))
            .and_then(|status| status.user)
        else {
            return Ok(Review::Unauthenticated);
        };

        let Access {
            verb,
            kind,
            namespace,
        } = access;
        let spec = SubjectAccessReviewSpec {
            user: user.username.clone(),
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes: Some(ResourceAttributes {
                verb: Some((*verb).into()),
                group: Some(kind.group().into()),
                resource: Some(kind.plural().into()),
                namespace: Some(namespace.clone()),
                ..ResourceAttributes::default()
            }),
            non_resource_attributes: None,
        };
        let request = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let status = Api::all(self.client.clone())
            .create(&params, &request)
            .await?
            .status;
        if status.is_some_and(|status| status.allowed) {
            return Ok(Review::Allowed);
        }
        let place = match namespace.as_str() {
            "" => "across the management cluster".to_owned(),
            namespace => format!("in namespace {namespace}"),
        };
        Ok(Review::Denied(format!(
            "{} may not {verb} {} {place}",
            user.username.unwrap_or_default(),
            kind.plural()
        )))
    }
}
