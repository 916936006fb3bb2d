//! Settles with dry runs what a local comparison cannot.
//!
//! 1. A dry-run update shows which declared values the server keeps, and what it adds itself.
//! 2. If the object still has undeclared content, or may be recreated, a dry-run create shows
//!    what admission adds to a new object, and whether the definition is valid at all.
//! 3. If the update was refused, it is tried once more with those additions left in place.

use serde_json::Value;

use super::{
    ApiError, Finding, State, Step, Target,
    target::{UPDATE_ERROR, is_terminating},
};
use crate::{
    compare::{Comparison, Difference, Grade},
    configuration::RecreateOption,
};

/// What earlier dry runs of one object version have shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial(Box<Facts>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Facts {
    /// The definition, plus what the server has been seen to add to it.
    widened: Option<Value>,
    /// Why the first update was refused.
    refused: Option<ApiError>,
    /// A write would bring a declared value into effect.
    moves: bool,
    /// A dry-run create has succeeded.
    replacement_is_valid: bool,
}

impl Trial {
    pub(super) fn begin(comparison: Comparison) -> Step {
        Step::DryRun {
            object: comparison.candidate,
            trial: Self(Box::default()),
        }
    }
}

impl Target {
    pub fn after_dry_run(
        &self,
        live: &Value,
        trial: Trial,
        reply: Result<&Value, &ApiError>,
    ) -> Step {
        let mut facts = trial.0;
        let second = facts.replacement_is_valid;
        let before = self.compare(&facts, live);
        match reply {
            Ok(reply) => {
                let moves = before.is_moved_by(&self.compare(&facts, reply), false);
                facts.moves = moves && (!second || facts.moves);
                let remaining = self.widen(&mut facts, live, reply);
                let foreign = remaining.has(Grade::Extra);
                let replaces = self.recreate() == RecreateOption::Always;
                if !facts.moves && !foreign {
                    Step::Done(self.steady(live, &remaining))
                } else if !second && (foreign || replaces) {
                    self.dry_create(live, facts)
                } else {
                    self.mend(live, &facts, remaining)
                }
            }
            Err(error) if error.is_invalid() && second => {
                self.replace(live, &facts, &before, error)
            }
            Err(error)
                if error.is_invalid()
                    && (before.has(Grade::Extra) || self.recreate() != RecreateOption::None) =>
            {
                facts.refused = Some(error.clone());
                self.dry_create(live, facts)
            }
            Err(error) if error.is_missing_right() && !self.is_certain(&before) => {
                Step::Done(self.unsettled("update", error))
            }
            Err(error) if !self.enforce && (error.is_invalid() || self.is_certain(&before)) => {
                Step::Done(self.mismatch(live, &before.candidate))
            }
            Err(error) => {
                Step::Done(self.not_updated(self.mismatch(live, &before.candidate), error))
            }
        }
    }

    pub fn after_dry_create(
        &self,
        live: &Value,
        trial: Trial,
        reply: Result<&Value, &ApiError>,
    ) -> Step {
        let mut facts = trial.0;
        let before = self.compare(&facts, live);
        let mut admitted = match reply {
            Ok(admitted) => admitted.clone(),
            Err(error) => return self.without_replacement(live, &facts, before, error),
        };
        self.restore_allocations(&mut admitted, live);
        let moves = before.is_moved_by(&self.compare(&facts, &admitted), true);
        let mut remaining = self.widen(&mut facts, live, &admitted);
        let foreign = remaining.has(Grade::Extra);
        let Some(error) = facts.refused.take() else {
            // An update works, so a replacement that would gain nothing is not needed.
            facts.replacement_is_valid = moves || foreign;
            return match facts.moves || foreign {
                true => self.mend(live, &facts, remaining),
                false => Step::Done(self.steady(live, &remaining)),
            };
        };
        (facts.moves, facts.replacement_is_valid) = (moves, true);
        if moves && foreign && self.controllers_may_keep_state() {
            // The update may have been refused only for dropping what a controller filled in.
            remaining = self.widen(&mut facts, live, live);
        }
        if !moves && !foreign {
            Step::Done(self.steady(live, &remaining))
        } else if remaining.candidate == before.candidate {
            self.replace(live, &facts, &remaining, &error)
        } else {
            Step::DryRun {
                object: remaining.candidate,
                trial: Trial(facts),
            }
        }
    }

    fn compare(&self, facts: &Facts, object: &Value) -> Comparison {
        let definition = facts.widened.as_ref().unwrap_or(&self.definition.body);
        self.definition.rules.compare(definition, object)
    }

    /// Accepts what the server put into `reply`, and gives the differences that are left.
    fn widen(&self, facts: &mut Facts, live: &Value, reply: &Value) -> Comparison {
        let definition = facts.widened.as_ref().unwrap_or(&self.definition.body);
        facts.widened = Some(self.definition.rules.with_injected(definition, live, reply));
        self.compare(facts, live)
    }

    fn recreate(&self) -> RecreateOption {
        // Deleting one of these takes everything in it along.
        let holds_others = self.resource.is("", "Namespace")
            || self
                .resource
                .is("apiextensions.k8s.io", "CustomResourceDefinition");
        match self.enforce && !holds_others {
            true => self.definition.options.recreate,
            false => RecreateOption::None,
        }
    }

    /// No write would change anything that the policy cares about.
    fn steady(&self, live: &Value, remaining: &Comparison) -> Finding {
        match remaining.has(Grade::Changed) {
            true => self.overridden(live, remaining),
            false => self.settled(live),
        }
    }

    /// An update would be accepted.
    fn mend(&self, live: &Value, facts: &Facts, remaining: Comparison) -> Step {
        if self.recreate() == RecreateOption::Always
            && facts.replacement_is_valid
            && self.is_worth_replacing(facts)
        {
            return self.recreation(live, &remaining);
        }
        self.update(live, remaining)
    }

    /// No update would be accepted, and a new object would differ.
    fn replace(
        &self,
        live: &Value,
        facts: &Facts,
        remaining: &Comparison,
        error: &ApiError,
    ) -> Step {
        let finding = || self.mismatch(live, &remaining.candidate);
        if self.recreate() == RecreateOption::None {
            Step::Done(self.immutable(finding(), error))
        } else if self.is_worth_replacing(facts) {
            self.recreation(live, remaining)
        } else {
            let why = "it has every declared value, and a controller may own the rest";
            Step::Done(self.not_recreated(finding(), why))
        }
    }

    fn is_worth_replacing(&self, facts: &Facts) -> bool {
        facts.moves || !self.controllers_may_keep_state()
    }

    /// Whether undeclared content may be a controller's, and so no reason to replace the object.
    fn controllers_may_keep_state(&self) -> bool {
        !matches!(
            (self.resource.group.as_str(), self.resource.kind.as_str()),
            ("", "Pod" | "ConfigMap" | "Secret") | ("apps" | "batch", _)
        )
    }

    fn recreation(&self, live: &Value, remaining: &Comparison) -> Step {
        let finding = self.mismatch(live, &remaining.candidate);
        match is_terminating(live) {
            true => Step::Done(self.not_recreated(finding, "it is still being deleted")),
            false => Step::Recreate {
                object: self.object(),
                finding,
            },
        }
    }

    /// The dry-run create failed, so nothing may be deleted.
    fn without_replacement(
        &self,
        live: &Value,
        facts: &Facts,
        remaining: Comparison,
        error: &ApiError,
    ) -> Step {
        let Some(refused) = &facts.refused else {
            return self.update(live, remaining);
        };
        let finding = self.mismatch(live, &remaining.candidate);
        Step::Done(
            if error.is_missing_right() && !self.is_certain(&remaining) {
                self.unsettled("create", error)
            } else if self.recreate() == RecreateOption::None {
                self.immutable(finding, refused)
            } else {
                let why = self.explain("create", error);
                self.not_recreated(
                    finding,
                    &format!("its replacement would be refused: `{why}`"),
                )
            },
        )
    }

    /// An informing policy would not update, so to it the object just differs.
    fn immutable(&self, mismatch: Finding, error: &ApiError) -> Finding {
        match self.enforce {
            true => self.not_updated(mismatch, error),
            false => mismatch,
        }
    }

    fn not_recreated(&self, finding: Finding, why: &str) -> Finding {
        let message = format!(
            "{} cannot be updated, and is not recreated because {why}",
            self.subject()
        );
        finding.saying(State::NonCompliant, UPDATE_ERROR, message)
    }

    fn unsettled(&self, verb: &str, error: &ApiError) -> Finding {
        let why = self.explain(verb, error);
        self.unknown(format!(
            "only a dry run can tell whether it is as specified, and {why}"
        ))
    }

    /// Whether the object violates the policy whatever the server's defaults are.
    fn is_certain(&self, comparison: &Comparison) -> bool {
        let is_never_a_default =
            |Difference { path, .. }: &Difference| match self.resource.group.as_str() {
                "" => path.starts_with("data") || path.starts_with("binaryData"),
                "rbac.authorization.k8s.io" => path.ends_with(']') || path.starts_with("rules["),
                _ => false,
            };
        let mut extras = comparison
            .differences
            .iter()
            .filter(|d| d.grade == Grade::Extra);
        comparison.has(Grade::Changed) || extras.any(is_never_a_default)
    }

    fn dry_create(&self, live: &Value, facts: Box<Facts>) -> Step {
        // The server adds five characters, and some kinds limit the length of names.
        let length = self
            .name
            .floor_char_boundary(self.name.len().saturating_sub(5).clamp(1, 40));
        let mut object = self.object();
        for pointer in self.allocations(live) {
            if let Some(value) = object.pointer_mut(&pointer) {
                value.take();
            }
        }
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("name");
            metadata.insert(
                "generateName".to_owned(),
                self.name[..length].trim_end_matches('.').into(),
            );
        }
        Step::DryCreate {
            object,
            trial: Trial(facts),
        }
    }

    /// Where the definition asks for an address or node port that the live Service holds. A second
    /// Service could not have them, though the replacement can.
    fn allocations(&self, live: &Value) -> Vec<String> {
        if !self.resource.is("", "Service") {
            return Vec::new();
        }
        let ports = |service: &'_ Value| {
            service["spec"]["ports"]
                .as_array()
                .cloned()
                .unwrap_or_default()
        };
        let (body, held) = (&self.definition.body, ports(live));
        let addresses = [
            "/spec/clusterIP",
            "/spec/clusterIPs",
            "/spec/healthCheckNodePort",
        ]
        .into_iter()
        .filter(|at| {
            body.pointer(at)
                .is_some_and(|value| value != "None" && Some(value) == live.pointer(at))
        })
        .map(str::to_owned);
        let node_ports = ports(body)
            .into_iter()
            .enumerate()
            .filter(|(_, port)| {
                held.iter().any(|held| {
                    held["nodePort"].is_number() && held["nodePort"] == port["nodePort"]
                })
            })
            .map(|(index, _)| format!("/spec/ports/{index}/nodePort"));
        addresses.chain(node_ports).collect()
    }

    fn restore_allocations(&self, admitted: &mut Value, live: &Value) {
        for pointer in self.allocations(live) {
            if let (Some(to), Some(from)) = (
                admitted.pointer_mut(&pointer),
                self.definition.body.pointer(&pointer),
            ) {
                from.clone_into(to);
            }
        }
    }
}
