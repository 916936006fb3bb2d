//! The target's namespaces, as far as this agent may see them.

use std::{collections::BTreeMap, sync::Arc};

use muster_policy::{roll::Roll, selector::Namespace};
use serde_json::Value;

use super::{
    Blind,
    object::{Metadata, Name},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub namespace: Namespace,
    /// Tells a namespace from an earlier one of the same name.
    pub uid: String,
}

impl Entry {
    pub fn of(object: &Value) -> (Name, Self) {
        let metadata = Metadata::of(object);
        let namespace = Namespace {
            terminating: metadata.is_terminating(),
            name: metadata.name,
            labels: metadata.labels.unwrap_or_default().into(),
        };
        let uid = metadata.uid;
        (namespace.name.as_str().into(), Self { namespace, uid })
    }
}

/// What a scoped agent may touch.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Cluster,
    /// Its roll has not arrived. That is no namespace, never all of them.
    Awaiting(Arc<str>),
    Roll(Arc<Roll>),
}

pub struct Namespaces {
    listed: BTreeMap<Name, Entry>,
    /// The scope's members by name, for an agent that may not list namespaces.
    named: BTreeMap<Name, Entry>,
    scope: Scope,
    pub blind: Option<Blind>,
    /// A scoped agent was refused the list. It knows no labels, nor which namespaces exist.
    pub by_name_only: bool,
}

impl Namespaces {
    pub fn new(scope: Scope) -> Self {
        Self {
            listed: BTreeMap::new(),
            named: BTreeMap::new(),
            scope,
            blind: Some(Blind::Loading),
            by_name_only: false,
        }
    }

    /// `Ok` if `get` and `iter` tell the whole truth.
    pub fn known(&self) -> Result<(), Blind> {
        match (&self.scope, &self.blind) {
            (Scope::Awaiting(roll), _) => Err(Blind::Failed(
                format!("roll {roll}, which is this agent's scope, is not known").into(),
            )),
            (_, Some(blind)) if !self.by_name_only => Err(blind.clone()),
            _ => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<(&Name, &Namespace)> {
        let (name, entry) = self.entries().get_key_value(name)?;
        self.in_scope(entry).then_some((name, &entry.namespace))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Namespace)> {
        let entries = self.entries().iter();
        let entries = entries.filter(|(_, entry)| self.in_scope(entry));
        entries.map(|(name, entry)| (name, &entry.namespace))
    }

    /// Whether objects can be made there, and will stay.
    pub fn is_active(&self, name: &str) -> bool {
        self.get(name).is_some_and(|(_, found)| !found.terminating)
    }

    /// Whether the watch has yet to bring the namespace as the server has it.
    pub fn lags(&self, name: &str, live: Option<&Entry>) -> bool {
        self.listed.get(name) != live
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn is_scoped(&self) -> bool {
        self.scope != Scope::Cluster
    }

    pub fn set_scope(&mut self, scope: Scope) {
        self.named.clear();
        if let Scope::Roll(roll) = &scope {
            self.named.extend(roll.named().map(|name| {
                let namespace = Namespace {
                    name: name.to_owned(),
                    ..Namespace::default()
                };
                let uid = String::new();
                (name.into(), Entry { namespace, uid })
            }));
        }
        self.scope = scope;
    }

    /// Gives the entry that was there.
    pub fn put(&mut self, name: Name, entry: Option<Entry>) -> Option<Entry> {
        match entry {
            Some(entry) => self.listed.insert(name, entry),
            None => self.listed.remove(&name),
        }
    }

    /// Takes a whole list, and gives the names whose entries differ from before.
    pub fn replace(&mut self, listed: BTreeMap<Name, Entry>) -> Vec<Name> {
        let old = std::mem::replace(&mut self.listed, listed);
        let changed = old
            .iter()
            .filter(|(name, entry)| self.listed.get(*name) != Some(entry));
        let added = self.listed.keys().filter(|name| !old.contains_key(*name));
        changed
            .map(|(name, _)| name)
            .chain(added)
            .cloned()
            .collect()
    }

    fn entries(&self) -> &BTreeMap<Name, Entry> {
        if self.by_name_only {
            &self.named
        } else {
            &self.listed
        }
    }

    fn in_scope(&self, entry: &Entry) -> bool {
        match &self.scope {
            Scope::Cluster => true,
            Scope::Awaiting(_) => false,
            Scope::Roll(roll) => self.by_name_only || roll.contains(&entry.namespace),
        }
    }
}
