//! Names for states, and sums of them.

use std::{fmt, iter::Sum, ops::AddAssign, str::FromStr};

use crate::v1::{Counts, State};

impl State {
    /// Every real state, the worst first.
    pub const WORST_FIRST: [Self; 5] = [
        Self::NonCompliant,
        Self::Pending,
        Self::Unknown,
        Self::Waived,
        Self::Compliant,
    ];

    /// The name that people see. A missing verdict reads as Unknown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compliant => "Compliant",
            Self::Waived => "Waived",
            Self::Unknown | Self::Unspecified => "Unknown",
            Self::Pending => "Pending",
            Self::NonCompliant => "NonCompliant",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a state; use Compliant, NonCompliant, Pending, Unknown or Waived")]
pub struct UnknownState(String);

impl FromStr for State {
    type Err = UnknownState;

    /// Case, `-` and `_` do not matter.
    fn from_str(text: &str) -> Result<Self, UnknownState> {
        let plain = text.replace(['-', '_'], "");
        Self::WORST_FIRST
            .into_iter()
            .find(|state| state.name().eq_ignore_ascii_case(&plain))
            .ok_or_else(|| UnknownState(text.to_owned()))
    }
}

impl Counts {
    /// Counts one more thing in `state`.
    #[inline]
    pub fn add(&mut self, state: State) {
        self.add_many(state, 1);
    }

    #[inline]
    pub fn add_many(&mut self, state: State, count: u32) {
        let slot = self.slot(state);
        *slot = slot.saturating_add(count);
    }

    /// Undoes an `add`.
    pub fn remove(&mut self, state: State) {
        let slot = self.slot(state);
        *slot = slot.saturating_sub(1);
    }

    /// How many things are in `state`.
    #[inline]
    pub fn get(mut self, state: State) -> u32 {
        *self.slot(state)
    }

    pub fn total(self) -> u32 {
        State::WORST_FIRST
            .into_iter()
            .fold(0, |total, state| total.saturating_add(self.get(state)))
    }

    /// The worst state that anything is in; `Unspecified` if nothing is counted.
    pub fn worst(self) -> State {
        State::WORST_FIRST
            .into_iter()
            .find(|&state| self.get(state) > 0)
            .unwrap_or(State::Unspecified)
    }

    #[inline]
    fn slot(&mut self, state: State) -> &mut u32 {
        match state {
            State::Compliant => &mut self.compliant,
            State::Waived => &mut self.waived,
            State::Unknown | State::Unspecified => &mut self.unknown,
            State::Pending => &mut self.pending,
            State::NonCompliant => &mut self.non_compliant,
        }
    }
}

impl AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        for state in State::WORST_FIRST {
            self.add_many(state, other.get(state));
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

impl FromIterator<State> for Counts {
    fn from_iter<I: IntoIterator<Item = State>>(states: I) -> Self {
        let mut counts = Self::default();
        states.into_iter().for_each(|state| counts.add(state));
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_state_follows_additions_and_removals() {
        let mut counts = Counts::from_iter([State::Compliant, State::Pending, State::Unknown]);
        assert_eq!((counts.worst(), counts.total()), (State::Pending, 3));
        counts.remove(State::Pending);
        assert_eq!((counts.worst(), counts.total()), (State::Unknown, 2));
    }

    #[test]
    fn states_parse_as_people_type_them() {
        for text in ["NonCompliant", "non-compliant", "NON_COMPLIANT"] {
            assert_eq!(text.parse::<State>().unwrap(), State::NonCompliant);
        }
        assert!("fine".parse::<State>().is_err());
    }
}
