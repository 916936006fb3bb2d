//! Turns what is placed into the items that agents get, rendering each no more often than needed.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use muster_policy::{
    document::{
        DocumentId,
        policy::{Compliance, Problem},
    },
    placement::{Placed, Placer},
    selector::Labels,
};
use muster_proto::{
    keys,
    v1::{Assignment, Dependency, Item, State, item::Content},
};
use muster_template::{Host, HubTemplate};
use prost::Message;
use serde_json::Value;

use crate::{
    Name,
    identity::Authority,
    index::Purpose,
    store::Store,
    templates::{Read, Render},
};

/// A template that has failed this slowly for this many clusters in a row is not tried for the rest.
const SLOW_FAILURE: Duration = Duration::from_millis(100);
const SLOW_FAILURES: u32 = 5;

pub fn item(authority: &Authority, key: String, content: Content) -> Item {
    let mut item = Item {
        key,
        hash: String::new(),
        content: Some(content),
    };
    item.hash = authority.hash(&item.encode_to_vec());
    item
}

/// One policy, as one cluster should have it.
#[derive(Clone)]
pub struct Wanted {
    pub placed: Arc<Placed>,
    pub item: Arc<Item>,
    pub purpose: Purpose,
}

#[derive(Clone)]
enum Prepared {
    /// The same for every cluster.
    Fixed(Wanted),
    /// With the draws by cluster.
    Templated(Arc<Placed>, Arc<HubTemplate>, HashMap<Name, Draw>),
}

/// A render that used the clock or a random function. It stands until its inputs change, so that
/// a new label or claim does not replace a generated password.
#[derive(Clone)]
struct Draw {
    inputs: u64,
    item: Arc<Item>,
}

/// Renders, each a policy id and a cluster.
type Renders = HashSet<(Name, Name)>;

#[derive(Clone)]
pub struct Items {
    authority: Arc<Authority>,
    store: Arc<dyn Store>,
    /// By document, then by the address of the `Placed`, which the entry keeps from being reused.
    prepared: HashMap<DocumentId, HashMap<usize, Prepared>>,
    /// An entry may be out of date, which costs one needless render.
    readers: BTreeMap<Read, Renders>,
    pub claims: HashMap<String, Labels>,
    /// In a plan's copy, what the plan deletes.
    pub deleted: Vec<DocumentId>,
}

/// What the renders of one change share.
#[derive(Default)]
pub struct Round {
    /// By hash: clusters whose renders come out equal share one item.
    items: HashMap<String, Arc<Item>>,
    slow_failures: HashMap<Name, (u32, Wanted)>,
}

impl Items {
    pub fn new(authority: Arc<Authority>, store: Arc<dyn Store>) -> Self {
        Self {
            authority,
            store,
            prepared: HashMap::new(),
            readers: BTreeMap::new(),
            claims: HashMap::new(),
            deleted: Vec::new(),
        }
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Drops what was prepared for versions of a document that the placer no longer has.
    pub fn sweep(&mut self, root: &DocumentId) {
        let Some(prepared) = self.prepared.get_mut(root) else {
            return;
        };
        prepared.retain(|_, entry| {
            let (Prepared::Fixed(Wanted { placed, .. }) | Prepared::Templated(placed, ..)) = entry;
            Arc::strong_count(placed) > 1
        });
        if prepared.is_empty() {
            self.prepared.remove(root);
        }
    }

    pub fn forget_cluster(&mut self, name: &str) {
        self.claims.remove(name);
        for prepared in self.prepared.values_mut().flat_map(HashMap::values_mut) {
            if let Prepared::Templated(_, _, draws) = prepared {
                draws.remove(name);
            }
        }
    }

    /// The renders that read a changed object. Each registers again when it is repeated.
    pub fn take_readers(&mut self, changed: &Read) -> Renders {
        self.reads_of(changed)
            .iter()
            .filter_map(|read| self.readers.remove(read))
            .flatten()
            .collect()
    }

    pub fn reads_of(&self, changed: &Read) -> Vec<Read> {
        let fits = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
        let mut hit = Vec::new();
        for name in [changed.name.as_str(), ""] {
            let first = Read {
                kind: changed.kind.clone(),
                name: name.into(),
                namespace: String::new(),
            };
            let named = |read: &&Read| {
                read.kind == changed.kind && (changed.name.is_empty() || read.name == name)
            };
            let reads = self
                .readers
                .range(first..)
                .map(|(read, _)| read)
                .take_while(named);
            hit.extend(
                reads
                    .filter(|read| fits(&read.namespace, &changed.namespace))
                    .cloned(),
            );
        }
        hit
    }

    pub fn wanted(
        &mut self,
        placer: &Placer,
        placed: &Arc<Placed>,
        cluster: &Name,
        round: &mut Round,
    ) -> Wanted {
        match self.prepared(placed) {
            Prepared::Fixed(wanted) => wanted.clone(),
            Prepared::Templated(_, template, _) => {
                let template = template.clone();
                self.render(placer, placed, &template, cluster, round)
            }
        }
    }

    fn prepared(&mut self, placed: &Arc<Placed>) -> &mut Prepared {
        let (root, address) = (&placed.root.id, Arc::as_ptr(placed).addr());
        let known = self.prepared.get(root);
        if !known.is_some_and(|known| known.contains_key(&address)) {
            let new = self.prepare(placed);
            let known = self.prepared.entry(root.clone()).or_default();
            known.insert(address, new);
        }
        let known = self.prepared.get_mut(root);
        known
            .and_then(|known| known.get_mut(&address))
            .expect("it was just prepared")
    }

    fn prepare(&self, placed: &Arc<Placed>) -> Prepared {
        let content = match &placed.problem {
            Some(Problem::Unsupported(why)) => Err((State::Unknown, why.clone())),
            Some(Problem::Invalid(why)) => Err((State::NonCompliant, why.clone())),
            None if !placed.has_hub_templates => Ok(&placed.json),
            None => match HubTemplate::parse(&placed.json) {
                Ok(Some(template)) => {
                    return Prepared::Templated(placed.clone(), template.into(), HashMap::new());
                }
                Ok(None) => Ok(&placed.json),
                Err(error) => Err(failure(&error)),
            },
        };
        Prepared::Fixed(self.assign(placed, content, Vec::new()))
    }

    fn render(
        &mut self,
        placer: &Placer,
        placed: &Arc<Placed>,
        template: &HubTemplate,
        cluster: &Name,
        round: &mut Round,
    ) -> Wanted {
        let slow_failures = match round.slow_failures.get(&placed.id) {
            Some((SLOW_FAILURES, failed)) => return failed.clone(),
            Some((count, _)) => *count,
            None => 0,
        };
        let outside = self
            .store
            .lookups(&placed.root.id.namespace, placed.service_account());
        let mut render = Render::new(placer, placed, cluster);
        render.claims = self.claims.get(&**cluster);
        render.outside = outside.as_deref().map(|host| host as &dyn Host);
        render.deleted = &self.deleted;
        let start = Instant::now();
        let rendered = render.run(template);
        let inputs = render.inputs();
        let missing = (rendered.iter())
            .flat_map(|rendered| render.missing(rendered.effects.sensitive, &self.authority))
            .collect();
        for read in render.reads.into_inner() {
            self.readers
                .entry(read)
                .or_default()
                .insert((placed.id.clone(), cluster.clone()));
        }

        let content = rendered.as_ref().map(|rendered| &rendered.value);
        let mut wanted = self.assign(placed, content.map_err(failure), missing);
        if let (Ok(rendered), Prepared::Templated(_, _, draws)) = (&rendered, self.prepared(placed))
        {
            if let Some(draw) = draws.remove(cluster).filter(|draw| draw.inputs == inputs) {
                wanted.item = draw.item;
            }
            if rendered.effects.volatile {
                let item = wanted.item.clone();
                draws.insert(cluster.clone(), Draw { inputs, item });
            }
        }
        wanted.item = round
            .items
            .entry(wanted.item.hash.clone())
            .or_insert(wanted.item)
            .clone();
        if rendered.is_err() && start.elapsed() > SLOW_FAILURE {
            round
                .slow_failures
                .insert(placed.id.clone(), (slow_failures + 1, wanted.clone()));
        } else {
            round.slow_failures.remove(&placed.id);
        }
        wanted
    }

    fn assign(
        &self,
        placed: &Arc<Placed>,
        content: Result<&Value, (State, String)>,
        missing: Vec<String>,
    ) -> Wanted {
        let dependencies = placed.dependencies.iter().map(|dependency| Dependency {
            description: dependency.description.clone(),
            policies: dependency.policies.clone(),
            state: match dependency.compliance {
                Compliance::Compliant => State::Compliant,
                Compliance::NonCompliant => State::NonCompliant,
                Compliance::Pending => State::Pending,
            }
            .into(),
        });
        let mut assignment = Assignment {
            policy: placed.id.to_string(),
            dependencies: dependencies.collect(),
            ignore_pending: placed.ignore_pending,
            missing,
            ..Assignment::default()
        };
        let purpose = match content {
            Ok(json) => {
                assignment.document = json.to_string().into();
                if placed.enforces() {
                    Purpose::Enforce
                } else {
                    Purpose::Inform
                }
            }
            Err((state, why)) => {
                (assignment.problem_state, assignment.problem) = (state.into(), why);
                assignment.unsupported = matches!(placed.problem, Some(Problem::Unsupported(_)));
                assignment.informs = placed.problem.is_none() && !placed.enforces();
                if assignment.unsupported {
                    Purpose::Inform
                } else {
                    Purpose::Unrendered
                }
            }
        };
        let item = item(
            &self.authority,
            keys::policy(&placed.id),
            Content::Assignment(assignment),
        );
        Wanted {
            placed: placed.clone(),
            item: Arc::new(item),
            purpose,
        }
    }
}

fn failure(error: &muster_template::Error) -> (State, String) {
    let state = if error.is_unknown() {
        State::Unknown
    } else {
        State::NonCompliant
    };
    (
        state,
        format!("template-error; a hub template failed: {error}"),
    )
}
