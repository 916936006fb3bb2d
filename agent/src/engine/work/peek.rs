//! What is cached already, for a policy's custom message.

use std::sync::Arc;

use muster_policy::{
    eval::{ClusterView, Lookup, Resource},
    selector::LabelSelector,
};
use serde_json::Value;

use super::view::{lookup, spot};
use crate::engine::{pruning::mark::Live, state::State};

/// It starts no watch and wakes nobody.
pub struct Peek<'a>(pub &'a State);

const NOT_CACHED: &str = "not cached";

impl ClusterView for Peek<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Lookup<Arc<Resource>> {
        let sight = self.0.catalog.peek(api_version, kind);
        lookup(sight.map_err(|blind| blind.to_string()))
    }

    fn get(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Lookup<Value> {
        match self
            .0
            .cache
            .peek(resource, &spot(resource, namespace, name))
        {
            Some(object) => Lookup::Found(Live::of(&object).value),
            None => Lookup::Unknown(NOT_CACHED.into()),
        }
    }

    fn list(&self, _: &Arc<Resource>, _: &str, _: &LabelSelector) -> Result<Vec<Value>, String> {
        Err(NOT_CACHED.into())
    }

    fn selected(&self) -> Result<Vec<String>, String> {
        Err(NOT_CACHED.into())
    }

    fn any_selected(&self) -> Result<bool, String> {
        Err(NOT_CACHED.into())
    }
}
