//! The object caches of one target, and who has read what from them.
//!
//! Only what some reader looks at is held. A read starts a watch if none covers it, and the last
//! reader to leave stops it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use muster_policy::{
    eval::{Resource, Target},
    selector::{LabelSelector, Namespace},
};

use super::{
    Blind, Sight,
    object::{Name, Object, ObjectId, Spot},
    shelf::{NewFeed, Shelf},
};
use crate::engine::work::queue::UnitId;

/// Which objects of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    pub spot: Spot,
    pub labels: LabelSelector,
}

impl Filter {
    pub fn at(spot: Spot) -> Self {
        Self {
            spot,
            labels: LabelSelector::default(),
        }
    }

    pub fn is_narrow(&self) -> bool {
        !self.spot.name.is_empty() || !self.labels.is_everything()
    }
}

/// Who to wake when what was read changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    /// The cluster's claims.
    Facts,
    /// A plan or an inspection.
    Probe(u64),
    /// A unit whose templates or unnamed checks depend on it.
    Reference(UnitId),
    /// A unit that compares it with a definition.
    Subject(UnitId),
}

/// A kind, within one namespace in scoped mode.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ShelfId {
    pub resource: Arc<Resource>,
    pub namespace: Name,
}

/// The receipt for a read. Hand it back to stop being woken.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub spot: Spot,
    filter: Arc<Filter>,
    resource: Arc<Resource>,
}

impl Read {
    /// The object, if the read is of one by name.
    pub fn named(&self) -> Option<ObjectId> {
        (!self.spot.name.is_empty()).then(|| self.object())
    }

    fn object(&self) -> ObjectId {
        ObjectId {
            spot: self.spot.clone(),
            resource: self.resource.clone(),
        }
    }
}

/// Where some reads look, whatever their labels.
pub struct Coverage(BTreeSet<ObjectId>);

impl Coverage {
    pub fn of(reads: &BTreeSet<Read>) -> Self {
        Self(reads.iter().map(Read::object).collect())
    }

    pub fn includes(&self, target: &Target) -> bool {
        let ObjectId { spot, resource } = ObjectId::of(target);
        let is_read = |spot| {
            let resource = resource.clone();
            self.0.contains(&ObjectId { spot, resource })
        };
        !self.0.is_empty() && spot.and_wider().any(is_read)
    }
}

/// Whether other readers will ask the same in other namespaces, so that one watch can serve all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    ThisNamespace,
    EveryNamespace,
}

#[derive(Default)]
pub struct Cache {
    scoped: bool,
    shelves: HashMap<ShelfId, Shelf>,
    /// Watches that the dispatcher has yet to start.
    pub new_feeds: Vec<NewFeed>,
}

impl Cache {
    pub fn new(scoped: bool) -> Self {
        Self {
            scoped,
            ..Self::default()
        }
    }

    /// Makes `reader` a reader of `wanted`, which has a name for a get and none for a list.
    pub fn open(
        &mut self,
        resource: &Arc<Resource>,
        wanted: Filter,
        reach: Reach,
        reader: Reader,
    ) -> Read {
        let id = self.shelf_id(resource, &wanted.spot);
        let spot = wanted.spot.clone();
        let mut filter = wanted;
        if reach == Reach::EveryNamespace && !self.scoped {
            filter.spot.namespace = Name::default();
        }
        let shelf = self.shelves.entry(id.clone());
        let shelf = shelf.or_insert_with(|| Shelf::new(id));
        Read {
            filter: shelf.open(&spot, filter, reader, &mut self.new_feeds),
            resource: resource.clone(),
            spot,
        }
    }

    pub fn close(&mut self, read: &Read, reader: Reader) {
        let id = self.shelf_id(&read.resource, &read.spot);
        if let Some(shelf) = self.shelves.get_mut(&id) {
            shelf.close(&read.filter, &read.spot, reader);
            if shelf.is_unused() {
                self.shelves.remove(&id);
            }
        }
    }

    pub fn get(&mut self, read: &Read) -> Sight<Object> {
        let objects = self.shelf_of(read)?.objects(&read.filter)?;
        Ok(objects.get(&read.spot).cloned())
    }

    /// May include objects that the read's labels do not match.
    pub fn list(&mut self, read: &Read) -> Result<Vec<Object>, Blind> {
        let objects = self.shelf_of(read)?.objects(&read.filter)?;
        let within = objects.range(&read.spot..);
        let within = within.take_while(|(spot, _)| read.spot.includes(spot));
        Ok(within.map(|(_, object)| object.clone()).collect())
    }

    /// The object, if it happens to be cached. Starts nothing.
    pub fn peek(&self, resource: &Arc<Resource>, spot: &Spot) -> Option<Object> {
        self.shelves.get(&self.shelf_id(resource, spot))?.peek(spot)
    }

    /// Whether templates that read Namespaces have yet to see this one with its labels.
    pub fn lags(&self, namespace: &Namespace) -> bool {
        let spot = Spot::new("", namespace.name.as_str());
        let mut shelves = self.shelves.iter();
        shelves.any(|(id, shelf)| {
            id.resource.is("", "Namespace") && shelf.lags(&spot, &namespace.labels)
        })
    }

    pub fn shelf(&mut self, id: &ShelfId) -> Option<&mut Shelf> {
        self.shelves.get_mut(id)
    }

    pub fn shelf_id(&self, resource: &Arc<Resource>, spot: &Spot) -> ShelfId {
        ShelfId {
            resource: resource.clone(),
            namespace: match self.scoped {
                true => spot.namespace.clone(),
                false => Name::default(),
            },
        }
    }

    fn shelf_of(&mut self, read: &Read) -> Result<&mut Shelf, Blind> {
        let id = self.shelf_id(&read.resource, &read.spot);
        self.shelves.get_mut(&id).ok_or(Blind::Loading)
    }
}
