//! The clusters, numbered for bitmaps.

use std::{collections::HashMap, sync::Arc};

use super::Bitmap;
use crate::{
    document::{
        Body, Document,
        cluster::{DEFAULT_SET, SET_LABEL, Taint, is_outage_taint},
    },
    selector::Labels,
};

/// PlacementRule finds clusters by this label.
pub(super) const NAME_LABEL: &str = "name";

/// A name keeps its number after its cluster is removed, so no bitmap can come to mean another cluster.
#[derive(Clone, Debug, Default)]
pub(super) struct Fleet {
    indexes: HashMap<Arc<str>, u32>,
    slots: Vec<(Arc<str>, Option<Arc<Cluster>>)>,
}

#[derive(Clone, Debug)]
pub(super) struct Cluster {
    /// With `name` and the set label filled in where they are absent, as on an OCM hub.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub claims: Option<Labels>,
}

impl Fleet {
    pub fn put(&mut self, document: &Document) -> u32 {
        let name = document.id.name.as_str();
        let mut labels = document.metadata.labels.clone();
        labels
            .entry(NAME_LABEL.into())
            .or_insert_with(|| name.into());
        labels
            .entry(SET_LABEL.into())
            .or_insert_with(|| DEFAULT_SET.into());
        let mut taints = match &document.body {
            Body::ManagedCluster(spec) => spec.taints.clone(),
            _ => Vec::new(),
        };
        taints.retain(|taint| !is_outage_taint(&taint.key));
        let index = self.number(name);
        let claims = self.get(index).and_then(|old| old.claims.clone());
        self.slots[index as usize].1 = Some(Arc::new(Cluster {
            labels,
            taints,
            claims,
        }));
        index
    }

    pub fn remove(&mut self, name: &str) -> u32 {
        let index = self.number(name);
        self.slots[index as usize].1 = None;
        index
    }

    /// Returns the cluster's number if its claims changed.
    pub fn set_claims(&mut self, name: &str, claims: Labels) -> Option<u32> {
        let index = self.index(name)?;
        let cluster = self.slots[index as usize].1.as_mut()?;
        if cluster.claims.as_ref() == Some(&claims) {
            return None;
        }
        Arc::make_mut(cluster).claims = Some(claims);
        Some(index)
    }

    /// The number of a cluster that exists.
    pub fn index(&self, name: &str) -> Option<u32> {
        self.indexes
            .get(name)
            .copied()
            .filter(|index| self.get(*index).is_some())
    }

    pub fn get(&self, index: u32) -> Option<&Cluster> {
        self.slots[index as usize].1.as_deref()
    }

    pub fn name(&self, index: u32) -> &Arc<str> {
        &self.slots[index as usize].0
    }

    pub fn names(&self, clusters: &Bitmap) -> Vec<Arc<str>> {
        let mut names: Vec<_> = clusters
            .iter()
            .map(|index| self.name(index).clone())
            .collect();
        names.sort_unstable();
        names
    }

    /// Every number, of removed clusters too.
    pub fn numbers(&self) -> std::ops::Range<u32> {
        0..self.slots.len() as u32
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Cluster)> {
        self.numbers()
            .filter_map(|index| Some((index, self.get(index)?)))
    }

    fn number(&mut self, name: &str) -> u32 {
        *self.indexes.entry(name.into()).or_insert_with_key(|name| {
            self.slots.push((name.clone(), None));
            self.slots.len() as u32 - 1
        })
    }
}
