//! Makes and revokes the tokens of the API.

use muster_policy::selector::names::check_dns_subdomain;
use parking_lot::RwLock;
use tonic::Status;

use super::{
    Model,
    records::{TOKENS, one},
};
use crate::{
    identity::{Role, TokenRecord, Tokens},
    limits,
    store::Table,
};

/// The name of the token in `admin.token`.
const ADMIN: &str = "admin";

/// Whoever can start a hub holds its store, so each start makes sure that they have a token.
pub fn with_admin(mut tokens: Vec<TokenRecord>) -> Vec<TokenRecord> {
    if !tokens.iter().any(|token| token.name == ADMIN) {
        let (record, secret) = TokenRecord::generate(ADMIN, Role::Admin);
        tokens.insert(
            0,
            TokenRecord {
                secret: Some(secret),
                ..record
            },
        );
    }
    tokens
}

impl Model {
    pub fn tokens(&self) -> &[TokenRecord] {
        &self.tokens
    }

    /// Empty once it has been revoked.
    pub fn admin_token(&self) -> &str {
        self.tokens
            .iter()
            .find_map(|token| token.secret.as_deref())
            .unwrap_or_default()
    }

    pub async fn add_token(
        &mut self,
        token: TokenRecord,
        valid: &RwLock<Tokens>,
    ) -> Result<(), Status> {
        let name = &token.name;
        check_dns_subdomain(name)
            .map_err(|why| Status::invalid_argument(format!("the token's name: {why}")))?;
        if name == ADMIN || self.tokens.iter().any(|old| old.name == *name) {
            return Err(Status::already_exists(format!(
                "the token name {name:?} is taken"
            )));
        }
        if self.tokens.len() >= limits::TOKENS {
            return Err(Status::resource_exhausted(format!(
                "a hub has at most {} tokens",
                limits::TOKENS
            )));
        }
        self.set_tokens([self.tokens.clone(), vec![token]].concat(), valid)
            .await
    }

    pub async fn revoke_token(&mut self, name: &str, valid: &RwLock<Tokens>) -> Result<(), Status> {
        let tokens: Vec<_> = self
            .tokens
            .iter()
            .filter(|token| token.name != name)
            .cloned()
            .collect();
        if tokens.len() == self.tokens.len() {
            return Err(Status::not_found(format!("there is no token {name:?}")));
        }
        if !tokens.iter().any(|token| token.role == Role::Admin) {
            return Err(Status::failed_precondition(
                "this is the last admin token; make another first",
            ));
        }
        self.set_tokens(tokens, valid).await
    }

    async fn set_tokens(
        &mut self,
        tokens: Vec<TokenRecord>,
        valid: &RwLock<Tokens>,
    ) -> Result<(), Status> {
        self.write(one(Table::Hub, TOKENS, &tokens)).await?;
        valid.write().replace(&tokens);
        self.tokens = tokens;
        Ok(())
    }
}
