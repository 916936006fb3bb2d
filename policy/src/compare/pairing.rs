//! Decides which live list item answers which declared one.
//!
//! This is a maximum bipartite matching, so an early choice never spoils a later item. Both lists
//! are walked in the order of their digests, so their own order changes nothing.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::{
    Grade, Quantity,
    canonical::{digest, hash_of, name_of},
    place::{Place, is_zero, looks_like_duration, printed},
    value::grade,
};

/// From the closest fit to the loosest that still leaves every declared value intact.
const TIERS: [Grade; 4] = [Grade::Equal, Grade::Omitted, Grade::Unsure, Grade::Extra];

/// With fewer possible pairs than this, trying them all is cheaper than an index.
const INDEX_FROM: usize = 128;

/// The closest tier at which every declared item has a live item of its own.
pub(super) fn closest_fit(declared: &[Value], live: &[Value], place: Place) -> Grade {
    if declared.len() > live.len() {
        return Grade::Changed;
    }
    let mut matching = Matching::new(declared, live, place);
    let saturated = |&tier: &Grade| {
        matching
            .unpaired()
            .into_iter()
            .all(|d| matching.augment(d, tier))
    };
    TIERS.into_iter().find(saturated).unwrap_or(Grade::Changed)
}

/// For each declared item, the live item that it fits or, failing that, shares its name with.
pub(super) fn partners(declared: &[Value], live: &[Value], place: Place) -> Vec<Option<usize>> {
    let mut matching = Matching::new(declared, live, place);
    if place.names_identify() {
        // Named items go first: one that lost its namesake would be added a second time.
        matching.extend(|item| name_of(item).is_some());
        matching.pair_namesakes();
    }
    matching.extend(|_| true);
    matching.partner
}

struct Matching<'a> {
    declared: &'a [Value],
    live: &'a [Value],
    place: Place<'a>,
    declared_order: Vec<usize>,
    live_order: Vec<usize>,
    partner: Vec<Option<usize>>,
    owner: Vec<Option<usize>>,
    free: usize,
    /// Live items that stay with their namesake.
    locked: Vec<bool>,
    index: Option<Index>,
    grades: HashMap<(usize, usize), Grade>,
    /// For a live item: the search that last reached it, and from which declared item.
    reached: Vec<((usize, Grade), usize)>,
}

impl<'a> Matching<'a> {
    fn new(declared: &'a [Value], live: &'a [Value], place: Place<'a>) -> Self {
        let (wanted, found) = (by_digest(declared), by_digest(live));
        let mut matching = Self {
            declared,
            live,
            place: place.items(),
            declared_order: wanted.iter().map(|&(_, d)| d).collect(),
            live_order: found.iter().map(|&(_, l)| l).collect(),
            partner: vec![None; declared.len()],
            owner: vec![None; live.len()],
            free: live.len(),
            locked: vec![false; live.len()],
            index: None,
            grades: HashMap::new(),
            reached: vec![((usize::MAX, Grade::Equal), 0); live.len()],
        };
        let twins = itertools::merge_join_by(wanted, found, |a, b| a.0.cmp(&b.0));
        for ((_, d), (_, l)) in twins.filter_map(itertools::EitherOrBoth::both) {
            if grade(Some(&declared[d]), Some(&live[l]), matching.place) == Grade::Equal {
                matching.pair(d, l);
            }
        }
        if matching.unpaired().len() * live.len() >= INDEX_FROM {
            matching.index = Some(Index::new(declared, live, &matching.live_order));
        }
        matching
    }

    fn pair(&mut self, d: usize, l: usize) {
        self.partner[d] = Some(l);
        if self.owner[l].replace(d).is_none() {
            self.free -= 1;
        }
    }

    fn unpaired(&self) -> Vec<usize> {
        let order = self.declared_order.iter().copied();
        order.filter(|&d| self.partner[d].is_none()).collect()
    }

    fn extend(&mut self, wanted: impl Fn(&Value) -> bool) {
        for tier in TIERS {
            for d in self.unpaired() {
                if wanted(&self.declared[d]) {
                    self.augment(d, tier);
                }
            }
        }
    }

    fn pair_namesakes(&mut self) {
        let mut free: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for &l in &self.live_order {
            if let (None, Some(name)) = (self.owner[l], name_of(&self.live[l])) {
                free.entry(name).or_default().push_back(l);
            }
        }
        for d in self.unpaired() {
            let namesakes = name_of(&self.declared[d]).and_then(|name| free.get_mut(name));
            if let Some(l) = namesakes.and_then(VecDeque::pop_front) {
                self.pair(d, l);
                self.locked[l] = true;
            }
        }
    }

    /// Finds `start` a partner, moving others along if it must.
    fn augment(&mut self, start: usize, tier: Grade) -> bool {
        if self.free == 0 {
            return false;
        }
        // What a failed search reached leads nowhere until a pair is added or the tier changes.
        let search = (self.free, tier);
        let mut queue = VecDeque::from([start]);
        while let Some(d) = queue.pop_front() {
            let candidates = match &self.index {
                Some(index) => index.candidates(d).unwrap_or(&self.live_order),
                None => &self.live_order,
            };
            let mut fits = |l: usize| {
                let graded = || grade(Some(&self.declared[d]), Some(&self.live[l]), self.place);
                self.index.as_ref().is_none_or(|index| index.may_fit(d, l))
                    && *self.grades.entry((d, l)).or_insert_with(graded) <= tier
            };
            if let Some(&l) = candidates
                .iter()
                .find(|&&l| self.owner[l].is_none() && fits(l))
            {
                self.shift(d, l);
                return true;
            }
            for &l in candidates {
                if let Some(owner) = self.owner[l]
                    && !self.locked[l]
                    && self.reached[l].0 != search
                    && fits(l)
                {
                    self.reached[l] = (search, d);
                    queue.push_back(owner);
                }
            }
        }
        false
    }

    /// Gives `l` to `d`, and each item that this frees to the one that reached it.
    fn shift(&mut self, mut d: usize, mut l: usize) {
        loop {
            let former = self.partner[d];
            self.pair(d, l);
            let Some(former) = former else { return };
            (d, l) = (self.reached[former].1, former);
        }
    }
}

fn by_digest(items: &[Value]) -> Vec<(u64, usize)> {
    let mut digests: Vec<_> = items.iter().map(digest).zip(0..).collect();
    digests.sort_unstable();
    digests
}

/// Narrows a declared item's candidates to the live items that have its rarest value.
struct Index {
    holders: HashMap<u64, Vec<usize>>,
    rarest: Vec<Option<u64>>,
    /// One bit per value, so that most misfits cost one instruction.
    declared_bits: Vec<u64>,
    live_bits: Vec<u64>,
}

impl Index {
    fn new(declared: &[Value], live: &[Value], live_order: &[usize]) -> Self {
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
        let mut live_bits = vec![0; live.len()];
        for &l in live_order {
            visit_scalars(&live[l], 0, &mut |path, _, text| {
                let token = token(path, text);
                live_bits[l] |= 1 << (token % 64);
                let holders = holders.entry(token).or_default();
                if holders.last() != Some(&l) {
                    holders.push(l);
                }
            });
        }
        let (rarest, declared_bits) = declared
            .iter()
            .map(|item| {
                let (mut rarest, mut bits) = (None, 0u64);
                visit_scalars(item, 0, &mut |path, value, text| {
                    // These can fit a live item that lacks them or spells them differently.
                    if is_zero(value) || text.contains('\n') || looks_like_duration(text) {
                        return;
                    }
                    let token = token(path, text);
                    bits |= 1 << (token % 64);
                    let rarity = (holders.get(&token).map_or(0, Vec::len), token);
                    rarest = Some(rarest.map_or(rarity, |least| rarity.min(least)));
                });
                (rarest.map(|(_, token)| token), bits)
            })
            .unzip();
        Self {
            holders,
            rarest,
            declared_bits,
            live_bits,
        }
    }

    fn candidates(&self, d: usize) -> Option<&[usize]> {
        Some(
            self.holders
                .get(&self.rarest[d]?)
                .map_or(&[], Vec::as_slice),
        )
    }

    fn may_fit(&self, d: usize, l: usize) -> bool {
        self.declared_bits[d] & !self.live_bits[l] == 0
    }
}

fn token(path: u64, text: &str) -> u64 {
    Quantity::parse(text).map_or_else(|| hash_of((path, text)), |amount| hash_of((path, amount)))
}

fn visit_scalars(value: &Value, path: u64, visit: &mut impl FnMut(u64, &Value, &str)) {
    match value {
        Value::Object(map) => {
            for (key, value) in map {
                visit_scalars(value, hash_of((path, key)), visit);
            }
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| visit_scalars(item, path, visit)),
        scalar => {
            if let Some(text) = printed(scalar) {
                visit(path, scalar, &text);
            }
        }
    }
}
