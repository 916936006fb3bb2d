//! One policy's findings, summed up as they change.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::{Finding, State, Unit};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    units: BTreeMap<Unit, Vec<Finding>>,
    violating: BTreeSet<Unit>,
    counts: [u32; 5],
    /// Every distinct finding in message order, and how often it occurs.
    ordered: BTreeMap<Finding, u32>,
}

impl Tally {
    /// Replaces a unit's findings, and says whether they changed.
    pub fn set(&mut self, unit: Unit, mut findings: Vec<Finding>) -> bool {
        findings.sort_by_key(Finding::template);
        if self.of(&unit) == findings {
            return false;
        }
        self.remove(&unit);
        for finding in &findings {
            self.counts[finding.state() as usize] += u32::from(!finding.is_remark());
            *self.ordered.entry(finding.clone()).or_default() += 1;
        }
        if findings.iter().any(is_violation) {
            self.violating.insert(unit.clone());
        }
        if !findings.is_empty() {
            findings.shrink_to_fit();
            self.units.insert(unit, findings);
        }
        true
    }

    pub fn remove(&mut self, unit: &Unit) -> bool {
        let Some(findings) = self.units.remove(unit) else {
            return false;
        };
        self.violating.remove(unit);
        for finding in findings {
            self.counts[finding.state() as usize] -= u32::from(!finding.is_remark());
            if let Entry::Occupied(mut entry) = self.ordered.entry(finding) {
                *entry.get_mut() -= 1;
                if *entry.get() == 0 {
                    entry.remove();
                }
            }
        }
        true
    }

    pub fn of(&self, unit: &Unit) -> &[Finding] {
        self.units.get(unit).map_or(&[], Vec::as_slice)
    }

    /// By unit, then by template.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.units
            .values()
            .flatten()
            .filter(|finding| !finding.is_remark())
    }

    /// The findings that are not compliant, in the same order.
    pub fn violations(&self) -> impl Iterator<Item = &Finding> {
        let findings = self.violating.iter().flat_map(|unit| self.of(unit));
        findings.filter(|finding| is_violation(finding))
    }

    pub fn state(&self) -> State {
        [
            State::NonCompliant,
            State::Pending,
            State::Unknown,
            State::Waived,
        ]
        .into_iter()
        .find(|&state| self.count(state) > 0)
        .unwrap_or(State::Compliant)
    }

    pub fn count(&self, state: State) -> u32 {
        self.counts[state as usize]
    }

    /// The findings of this template and all later ones, each template's worst first.
    pub(super) fn starting_at(&self, template: u32) -> impl Iterator<Item = &Finding> {
        self.ordered
            .range(Finding::first_of(template)..)
            .map(|(finding, _)| finding)
    }
}

fn is_violation(finding: &Finding) -> bool {
    finding.state() != State::Compliant
}
