//! A set of cluster numbers, at one bit each.

use std::collections::BTreeMap;

/// Only words that have a member are kept, so a set of one is small however large the fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Bitmap(BTreeMap<u32, u64>);

fn position(index: u32) -> (u32, u64) {
    (index / 64, 1 << (index % 64))
}

impl Bitmap {
    pub fn contains(&self, index: u32) -> bool {
        let (word, bit) = position(index);
        self.word(word) & bit != 0
    }

    pub fn insert(&mut self, index: u32) {
        self.set(index, true);
    }

    /// Returns whether that changed it.
    pub fn set(&mut self, index: u32, member: bool) -> bool {
        let (word, bit) = position(index);
        let old = self.word(word);
        let new = if member { old | bit } else { old & !bit };
        match new {
            0 => self.0.remove(&word),
            _ => self.0.insert(word, new),
        };
        new != old
    }

    pub fn add(&mut self, other: &Bitmap) {
        for (word, bits) in &other.0 {
            *self.0.entry(*word).or_default() |= bits;
        }
    }

    pub fn and(&self, other: &Bitmap) -> Bitmap {
        self.masked(|word| other.word(word))
    }

    pub fn without(&self, other: &Bitmap) -> Bitmap {
        self.masked(|word| !other.word(word))
    }

    /// The members of just one of the two.
    pub fn changes(&self, other: &Bitmap) -> Bitmap {
        let mut changes = self.without(other);
        changes.add(&other.without(self));
        changes
    }

    pub fn len(&self) -> usize {
        self.0.values().map(|bits| bits.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|(&word, &bits)| {
            (0..64)
                .filter(move |bit| bits >> bit & 1 == 1)
                .map(move |bit| word * 64 + bit)
        })
    }

    fn word(&self, word: u32) -> u64 {
        self.0.get(&word).copied().unwrap_or(0)
    }

    fn masked(&self, mask: impl Fn(u32) -> u64) -> Bitmap {
        let words = self.0.iter().map(|(&word, bits)| (word, bits & mask(word)));
        Bitmap(words.filter(|(_, bits)| *bits != 0).collect())
    }
}

impl FromIterator<u32> for Bitmap {
    fn from_iter<I: IntoIterator<Item = u32>>(indexes: I) -> Bitmap {
        let mut bitmap = Bitmap::default();
        indexes.into_iter().for_each(|index| bitmap.insert(index));
        bitmap
    }
}
