//! The state of one render.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use regex::Regex;

use crate::limits::{self, Budget};
use crate::value::{Map, Origin};
use crate::{Effects, Host, Rendered};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Hub,
    Object,
    Raw,
    Message,
}

impl Stage {
    pub fn delimiters(self) -> (&'static str, &'static str) {
        match self {
            Self::Hub => ("{{hub", "hub}}"),
            _ => ("{{", "}}"),
        }
    }
}

pub(crate) struct Env<'h> {
    pub stage: Stage,
    pub budget: Budget,
    pub regexes: RefCell<HashMap<String, Regex>>,
    host: Option<&'h dyn Host>,
    used_host: Cell<bool>,
    effects: Cell<Effects>,
    changed_maps: RefCell<Vec<Map>>,
    stored_origin: Cell<Origin>,
}

impl<'h> Env<'h> {
    pub fn new(stage: Stage, host: Option<&'h dyn Host>) -> Self {
        let steps = match stage {
            Stage::Object | Stage::Message => limits::OBJECT_STEPS,
            Stage::Raw | Stage::Hub => limits::POLICY_STEPS,
        };
        Self {
            stage,
            budget: Budget::new(steps),
            regexes: RefCell::default(),
            host,
            used_host: Cell::default(),
            effects: Cell::default(),
            changed_maps: RefCell::default(),
            stored_origin: Cell::default(),
        }
    }

    pub fn host(&self) -> Option<&'h dyn Host> {
        self.used_host.set(true);
        self.host
    }

    /// Whether the render so far depended on nothing but its context.
    pub fn is_self_contained(&self) -> bool {
        !self.used_host.get() && !self.effects.get().volatile
    }

    pub fn effects(&self) -> Effects {
        self.effects.get()
    }

    pub fn rendered<T>(&self, value: T) -> Rendered<T> {
        Rendered {
            value,
            effects: self.effects(),
        }
    }

    pub fn note_origin(&self, origin: Origin) {
        if origin == Origin::Secret {
            self.effects.update(|effects| Effects {
                sensitive: true,
                ..effects
            });
        }
    }

    pub fn note_volatile(&self) {
        self.effects.update(|effects| Effects {
            volatile: true,
            ..effects
        });
    }

    /// Records that values of this origin were stored in a map. Any variable may reach that map,
    /// so from now on every map and list counts as having the origin.
    pub fn note_stored(&self, map: &Map, origin: Origin) {
        self.stored_origin.update(|stored| stored.max(origin));
        self.changed_maps.borrow_mut().push(map.clone());
    }

    pub fn stored_origin(&self) -> Origin {
        self.stored_origin.get()
    }
}

impl Drop for Env<'_> {
    /// Only a changed map can contain itself, which would leak it.
    fn drop(&mut self) {
        for map in self.changed_maps.take() {
            map.clear();
        }
    }
}
