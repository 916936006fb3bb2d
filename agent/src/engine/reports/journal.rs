//! Which keys have changed since the last report. A slow hub costs keys, not events.

use std::collections::BTreeSet;

use tokio::{sync::watch, time::Instant};

use crate::engine::cluster::object::Name;

#[derive(Default)]
pub struct Journal {
    /// The stream that it is kept for. Without one, nothing is noted.
    pub stream: Option<u64>,
    pub news: watch::Sender<()>,
    /// Namespaces whose selections to check. These are sent at once.
    pub namespaces: BTreeSet<Name>,
    pub results: Results,
}

/// What can wait a moment, to be sent together.
#[derive(Default)]
pub struct Results {
    pub since: Option<Instant>,
    pub policies: BTreeSet<Name>,
    pub members: BTreeSet<Name>,
    pub all_rolls: bool,
    pub facts: bool,
}

impl Journal {
    pub fn note_namespace(&mut self, name: &Name) {
        if self.stream.is_some() {
            self.namespaces.insert(name.clone());
            self.note_selections();
            self.note_member(name);
        }
    }

    pub fn note_selections(&mut self) {
        self.news.send_replace(());
    }

    pub fn note_member(&mut self, name: &Name) {
        self.note(|results| results.members.extend([name.clone()]));
    }

    pub fn note_policy(&mut self, id: &Name) {
        self.note(|results| results.policies.extend([id.clone()]));
    }

    pub fn note_rolls(&mut self) {
        self.note(|results| results.all_rolls = true);
    }

    pub fn note_facts(&mut self) {
        self.note(|results| results.facts = true);
    }

    pub fn note_results(&mut self) {
        self.note(|_| ());
    }

    fn note(&mut self, change: impl FnOnce(&mut Results)) {
        if self.stream.is_some() {
            change(&mut self.results);
            if self.results.since.is_none() {
                self.results.since = Some(Instant::now());
                self.news.send_replace(());
            }
        }
    }
}
