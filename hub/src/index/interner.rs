//! Holds equal values once. Most clusters report the same words about a policy.

use std::{collections::HashSet, hash::Hash, sync::Arc};

pub struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T>
where
    for<'a> Arc<T>: From<&'a T>,
{
    pub fn get(&mut self, value: &T) -> Arc<T> {
        if let Some(held) = self.values.get(value) {
            return held.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|held| Arc::strong_count(held) > 1);
            self.sweep_at = self.values.len() * 2 + 1024;
        }
        let held = Arc::<T>::from(value);
        self.values.insert(held.clone());
        held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_nothing_uses_are_let_go() {
        let mut interner = Interner::<str>::default();
        let kept = interner.get("kept");
        (0..10_000).for_each(|n| drop(interner.get(&n.to_string())));
        assert!(interner.values.len() < 2_000);
        assert!(Arc::ptr_eq(&kept, &interner.get("kept")));
    }
}
