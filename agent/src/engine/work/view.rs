//! The cluster as the evaluator sees it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::{
    eval::{ClusterView, Lookup, Resource, Unit},
    selector::LabelSelector,
};
use serde_json::Value;

use super::wants;
use crate::engine::{
    cluster::{
        Blind,
        cache::{Filter, Reach, Read, Reader},
        catalog::KindName,
        object::{Metadata, Name, Object, ObjectId, Spot},
    },
    pruning::mark::{Live, Stamp},
    selection::Selection,
    state::{Shared, State},
};

/// On whose behalf a unit is expanded.
#[derive(Clone)]
pub enum Onlooker {
    Policy(Name),
    /// A plan or an inspection, with the selection that it supposes.
    Probe(u64, Option<Arc<Selection>>),
}

/// The same in whichever API version an object is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Absent,
    Present(Option<u64>),
}

impl Version {
    pub fn of(object: Option<&Object>) -> Self {
        object.map_or(Self::Absent, |object| Self::Present(object.version))
    }
}

impl State {
    /// Makes `reader` a reader of what `unit` wants to see.
    pub fn open_read(
        &mut self,
        resource: &Arc<Resource>,
        wanted: Filter,
        unit: &Unit,
        reader: Reader,
    ) -> Read {
        let Spot { namespace, name } = &wanted.spot;
        // A name made from the namespace's own is not asked for anywhere else.
        let is_common = wanted.is_narrow() && !is_named_after(name, namespace);
        let reach = match unit {
            Unit::Namespace(own) if own == namespace && is_common => Reach::EveryNamespace,
            _ => Reach::ThisNamespace,
        };
        let read = self.cache.open(resource, wanted, reach, reader);
        if !self.cache.new_feeds.is_empty() {
            self.signals.dispatch.notify_one();
        }
        read
    }
}

fn is_named_after(name: &str, namespace: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(|next| !next.is_alphanumeric());
    name.split_once(namespace).is_some_and(|(before, after)| {
        is_edge(before.chars().next_back()) && is_edge(after.chars().next())
    })
}

/// The objects that a view has shown, as it first showed them.
#[derive(Default)]
pub struct Shown {
    pub objects: BTreeMap<ObjectId, Object>,
    pub by_name: BTreeMap<ObjectId, Version>,
    /// Of those that the unit could declare.
    pub stamps: BTreeMap<ObjectId, Stamp>,
}

pub struct View<'a> {
    shared: &'a Shared,
    unit: &'a Unit,
    onlooker: Onlooker,
    pub reads: RefCell<BTreeSet<Read>>,
    pub kinds_read: RefCell<BTreeSet<KindName>>,
    pub loading: std::cell::Cell<bool>,
    pub shown: RefCell<Shown>,
    hidden: RefCell<BTreeSet<ObjectId>>,
    last_missed: RefCell<Option<ObjectId>>,
}

impl<'a> View<'a> {
    pub fn new(shared: &'a Shared, unit: &'a Unit, onlooker: Onlooker) -> Self {
        Self {
            shared,
            unit,
            onlooker,
            reads: RefCell::default(),
            kinds_read: RefCell::default(),
            loading: false.into(),
            shown: RefCell::default(),
            hidden: RefCell::default(),
            last_missed: RefCell::default(),
        }
    }

    /// Runs `look` as if the objects were gone. Also gives the last of them that it asked for by name.
    pub fn hide<T>(
        &self,
        objects: BTreeSet<ObjectId>,
        look: impl FnOnce() -> T,
    ) -> (T, Option<ObjectId>) {
        self.hidden.replace(objects);
        let seen = look();
        self.hidden.take();
        (seen, self.last_missed.take())
    }

    fn open(&self, state: &mut State, resource: &Arc<Resource>, wanted: Filter) -> Read {
        let reader = match &self.onlooker {
            Onlooker::Policy(id) => {
                Reader::Reference(super::queue::UnitId::new(id, self.unit.clone()))
            }
            Onlooker::Probe(number, _) => Reader::Probe(*number),
        };
        let read = state.open_read(resource, wanted, self.unit, reader);
        self.reads.borrow_mut().insert(read.clone());
        read
    }

    fn show(&self, resource: &Arc<Resource>, object: Object) -> Option<Value> {
        let Live { value, stamp } = Live::of(&object);
        let Metadata {
            namespace, name, ..
        } = Metadata::of(&value);
        let (spot, resource) = (Spot::new(namespace, name), resource.clone());
        let id = ObjectId { spot, resource };
        if self.hidden.borrow().contains(&id) {
            return None;
        }
        let mut shown = self.shown.borrow_mut();
        if stamp != Stamp::default() && wants::is_within(self.unit, &id) {
            shown.stamps.insert(id.clone(), stamp);
        }
        shown.objects.entry(id).or_insert(object);
        Some(value)
    }

    fn reason(&self, blind: Blind) -> String {
        self.loading
            .set(self.loading.get() || blind == Blind::Loading);
        blind.to_string()
    }

    fn selection<T>(
        &self,
        state: &State,
        read: impl Fn(&Selection) -> T,
    ) -> Result<Option<T>, String> {
        let selection = match &self.onlooker {
            Onlooker::Policy(id) => state.policies.get(id).and_then(|p| state.selection_of(p)),
            Onlooker::Probe(_, selection) => selection.as_deref(),
        };
        match selection.and_then(|selection| selection.blind.clone()) {
            Some(blind) => Err(self.reason(blind)),
            None => Ok(selection.map(read)),
        }
    }
}

impl ClusterView for View<'_> {
    fn is_rehearsal(&self) -> bool {
        !self.hidden.borrow().is_empty()
    }

    fn resource(&self, api_version: &str, kind: &str) -> Lookup<Arc<Resource>> {
        let mut state = self.shared.lock();
        let name = (api_version.into(), kind.into());
        if let Onlooker::Policy(id) = &self.onlooker
            && let Some(policy) = state.policies.get_mut(id)
        {
            policy.kinds_read.insert(name);
        } else {
            self.kinds_read.borrow_mut().insert(name);
        }
        let sight = state.catalog.ask(api_version, kind);
        if sight == Err(Blind::Loading) && state.catalog.awaits_refresh() {
            state.signals.discover.notify_one();
        }
        lookup(sight.map_err(|blind| self.reason(blind)))
    }

    fn get(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Lookup<Value> {
        if name.is_empty() || resource.namespaced && namespace.is_empty() {
            return Lookup::Absent;
        }
        let mut state = self.shared.lock();
        let read = self.open(
            &mut state,
            resource,
            Filter::at(spot(resource, namespace, name)),
        );
        let sight = state.cache.get(&read);
        drop(state);
        if let Some((id, found)) = read.named().zip(sight.as_ref().ok()) {
            if self.hidden.borrow().contains(&id) {
                self.last_missed.replace(Some(id.clone()));
            }
            let by_name = &mut self.shown.borrow_mut().by_name;
            by_name.entry(id).or_insert(Version::of(found.as_ref()));
        }
        let sight = sight.map(|found| found.and_then(|object| self.show(resource, object)));
        lookup(sight.map_err(|blind| self.reason(blind)))
    }

    fn list(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        labels: &LabelSelector,
    ) -> Result<Vec<Value>, String> {
        let mut state = self.shared.lock();
        if state.namespaces.is_scoped() && resource.namespaced && namespace.is_empty() {
            let plural = &resource.plural;
            return Err(format!(
                "a scoped agent does not list {plural} in all namespaces"
            ));
        }
        let wanted = Filter {
            spot: spot(resource, namespace, ""),
            labels: labels.clone(),
        };
        let read = self.open(&mut state, resource, wanted);
        let objects = state.cache.list(&read);
        drop(state);
        let objects = objects.map_err(|blind| self.reason(blind))?;
        let values = objects
            .into_iter()
            .filter_map(|object| self.show(resource, object));
        let matches =
            |value: &Value| labels.matches(&Metadata::of(value).labels.unwrap_or_default());
        Ok(values.filter(matches).collect())
    }

    fn selected(&self) -> Result<Vec<String>, String> {
        let mut state = self.shared.lock();
        if let Onlooker::Policy(id) = &self.onlooker
            && let Some(policy) = state.policies.get_mut(id)
        {
            policy.lists_selection = true;
        }
        let names = self.selection(&state, |selection| {
            let members = selection.members.iter();
            let active = members.filter(|name| state.namespaces.is_active(name));
            active.map(|name| name.to_string()).collect()
        });
        Ok(names?.unwrap_or_default())
    }

    fn any_selected(&self) -> Result<bool, String> {
        let any = self.selection(&self.shared.lock(), |s| !s.members.is_empty())?;
        Ok(any.unwrap_or_default())
    }
}

pub(super) fn spot(resource: &Resource, namespace: &str, name: &str) -> Spot {
    Spot::new(if resource.namespaced { namespace } else { "" }, name)
}

pub(super) fn lookup<T>(sight: Result<Option<T>, String>) -> Lookup<T> {
    match sight {
        Ok(Some(found)) => Lookup::Found(found),
        Ok(None) => Lookup::Absent,
        Err(why) => Lookup::Unknown(why),
    }
}
