//! Who is calling the API, and what they may do.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use itertools::Itertools;
use muster_policy::document::Kind;
use muster_proto::v1::Filter;
use tonic::{Request, Status, service::Interceptor};

use super::Service;
use crate::{
    hub::Core,
    identity::{Grant, Role},
    index::Criteria,
    store::{Access, Review},
};

/// How often a stream's Kubernetes token is reviewed again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(60);
const BAD_TOKEN: &str = "the token is not valid for this hub";

#[derive(Clone)]
pub struct Caller {
    core: Arc<Core>,
    address: Option<IpAddr>,
    token: Token,
}

#[derive(Clone)]
enum Token {
    Own(Grant),
    /// Not the hub's own. The store judges it at each use.
    Foreign(String),
}

pub fn access(verb: &'static str, kind: Kind, namespace: &str) -> Access {
    Access {
        verb,
        kind,
        namespace: namespace.to_owned(),
    }
}

pub fn address_of<T>(request: &Request<T>) -> Option<IpAddr> {
    request.remote_addr().map(|address| address.ip())
}

impl Core {
    /// Counts a failed login, and gives the error for it.
    pub(super) fn refuse_login(&self, address: Option<IpAddr>, why: &str) -> Status {
        self.options.metrics.failed_logins.inc();
        let mut logins = self.logins.lock();
        if logins.is_over_limit(address) {
            return Status::resource_exhausted(
                "too many failed logins from this address; try again in a minute",
            );
        }
        logins.record(address);
        tracing::warn!(
            address = address.map(tracing::field::display),
            "refused a login: {why}"
        );
        Status::unauthenticated(why)
    }
}

/// Runs before the request's body is read.
impl Interceptor for Service {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let (core, address) = (&self.0, address_of(&request));
        if core.stop.is_cancelled() {
            return Err(crate::stopping());
        }
        let header = request
            .metadata()
            .get("authorization")
            .and_then(|value| value.to_str().ok());
        let secret = match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => secret.trim(),
            _ => {
                return Err(core.refuse_login(
                    address,
                    "the call has no `authorization: Bearer TOKEN` header",
                ));
            }
        };
        let grant = core.tokens.read().find(secret);
        let token = match grant {
            Some(grant) => Token::Own(grant),
            None if core.options.store.is_some() && !core.logins.lock().is_over_limit(address) => {
                Token::Foreign(secret.to_owned())
            }
            None => return Err(core.refuse_login(address, BAD_TOKEN)),
        };
        request.extensions_mut().insert(Caller {
            core: core.clone(),
            address,
            token,
        });
        Ok(request)
    }
}

impl Caller {
    pub fn split<T>(request: Request<T>) -> Result<(Self, T), Status> {
        let (_, mut extensions, message) = request.into_parts();
        Ok((
            extensions
                .remove()
                .ok_or_else(|| Status::unauthenticated(BAD_TOKEN))?,
            message,
        ))
    }

    pub fn is_read_only(&self) -> bool {
        matches!(&self.token, Token::Own(grant) if grant.role == Role::ReadOnly)
    }

    /// For the log.
    pub fn name(&self) -> &str {
        match &self.token {
            Token::Own(grant) => &grant.name,
            Token::Foreign(_) => "a Kubernetes token",
        }
    }

    pub async fn require(&self, needs: impl IntoIterator<Item = Access>) -> Result<(), Status> {
        for need in needs.into_iter().collect::<BTreeSet<_>>() {
            match &self.token {
                Token::Own(grant) if grant.role == Role::Admin => {}
                Token::Own(_) if need.verb != "list" => {
                    return Err(Status::permission_denied("this token is read-only"));
                }
                Token::Own(_) if need.kind == Kind::Secret => {
                    return Err(Status::permission_denied(
                        "a read-only token cannot read Secrets",
                    ));
                }
                Token::Own(_) => {}
                Token::Foreign(token) => match self.core.store.review(token, &need).await {
                    Ok(Review::Allowed) => {}
                    Ok(Review::Denied(why)) => return Err(Status::permission_denied(why)),
                    Ok(Review::Unauthenticated) => {
                        return Err(self.core.refuse_login(self.address, BAD_TOKEN));
                    }
                    Err(error) => {
                        return Err(Status::unavailable(format!(
                            "cannot check the token: {error}"
                        )));
                    }
                },
            }
        }
        Ok(())
    }

    /// For a write whose needs are known only once its files are parsed: strangers get no further.
    pub async fn require_writer(&self) -> Result<(), Status> {
        match self.require([access("update", Kind::Policy, "")]).await {
            Err(denied)
                if denied.code() == tonic::Code::PermissionDenied && !self.is_read_only() =>
            {
                Ok(())
            }
            verdict => verdict,
        }
    }

    /// Tokens are rights over the whole hub, so only its own admin tokens manage them.
    pub fn require_admin(&self) -> Result<(), Status> {
        match &self.token {
            Token::Own(grant) if grant.role == Role::Admin => Ok(()),
            _ => Err(Status::permission_denied(
                "only an admin token of the hub can manage tokens",
            )),
        }
    }

    /// Validates a filter, and checks that the caller may see the results that it takes.
    pub async fn criteria(&self, filter: Option<Filter>) -> Result<Criteria, Status> {
        let mut criteria = Criteria::new(filter)?;
        let namespaces = criteria
            .policies
            .iter()
            .map(|pattern| Some(pattern.split_once('/')?.0));
        if let (true, Ok(Some(only))) = (
            criteria.namespace.is_empty(),
            { namespaces }.all_equal_value(),
        ) {
            criteria.namespace = only.to_owned();
        }
        self.require([access("list", Kind::Policy, &criteria.namespace)])
            .await?;
        Ok(criteria)
    }

    /// Returns when a call that reads a namespace's results may go on no longer.
    pub async fn ended(self, namespace: String) -> Status {
        let revoked = async {
            if let Token::Own(grant) = &self.token {
                grant.revoked.cancelled().await;
                return Status::unauthenticated("the token has been revoked");
            }
            loop {
                tokio::time::sleep(REVIEW_INTERVAL).await;
                if let Err(refusal) = self
                    .require([access("list", Kind::Policy, &namespace)])
                    .await
                {
                    return refusal;
                }
            }
        };
        self.core
            .stop
            .run_until_cancelled(revoked)
            .await
            .unwrap_or_else(crate::stopping)
    }
}
