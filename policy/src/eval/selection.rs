//! Finds the kind that one entry is about, and the namespaces in which it applies.

use std::sync::Arc;

use muster_template::{ObjectContext, Variable};
use serde_json::json;

use super::{
    Finding, Lookup, Resource, State, Unit,
    entry::{Entry, Field, Source},
    expand::{Expander, Problem, TEMPLATE_ERROR},
    finding::Outcome,
    policy::Body,
    reads::Reads,
};

/// An entry and the kind that it turned out to be.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub entry: &'a Entry,
    pub resource: &'a Arc<Resource>,
    /// Unless the namespace is templated, or the kind has none.
    pub namespace: Option<&'a Arc<str>>,
}

impl Site<'_> {
    pub fn finding(self, namespace: &Arc<str>, name: &str, outcome: Outcome) -> Finding {
        Finding::new(
            self.entry.index,
            self.resource,
            namespace,
            &name.into(),
            outcome,
        )
    }
}

pub(super) const MISSING_NAMESPACE: &str = "K8s missing namespace";

fn mismatch_with(field: &str, selector: &str) -> String {
    format!(
        "The object definition's {field} must match the result from the {selector} selector after template resolution"
    )
}

pub(super) fn deselected(field: &str, selector: &str) -> Problem {
    Problem::Invalid(TEMPLATE_ERROR, mismatch_with(field, selector))
}

pub(super) fn no_namespace(entry: &Entry, name: Option<&Arc<str>>, from: &str) -> String {
    let name = name
        .filter(|name| !name.is_empty())
        .map(|name| format!(" {name}"))
        .unwrap_or_default();
    format!(
        "namespaced object{name} of kind {} has no namespace specified {from}",
        entry.kind.kind
    )
}

fn nothing_selected(entry: &Entry) -> String {
    no_namespace(
        entry,
        entry.name.literal(),
        "from the policy namespaceSelector nor the object metadata",
    )
}

impl Expander<'_> {
    pub fn entry(&mut self, entry: &Entry) -> Result<(), Problem> {
        let follows_selector =
            self.policy.selector.is_some() && entry.namespace.literal().is_none();
        if let Unit::Namespace(namespace) = self.unit {
            // The policy's own unit reports a kind that cannot be used, once for all namespaces.
            return match follows_selector.then(|| self.resource(entry)) {
                Some(Ok(resource)) if resource.namespaced => self.site(Site {
                    entry,
                    resource: &resource,
                    namespace: Some(namespace),
                }),
                Some(Err(_)) => {
                    self.out.complete = false;
                    Ok(())
                }
                _ => Ok(()),
            };
        }
        let resource = match self.resource(entry) {
            Ok(resource) => resource,
            Err(Problem::Invalid(..)) if self.skips_everywhere(entry, follows_selector) => {
                self.out.complete = false;
                let skipped = Site {
                    entry,
                    resource: &entry.kind,
                    namespace: None,
                };
                self.out
                    .findings
                    .push(skipped.finding(&Arc::default(), "", Outcome::Skipped));
                return Ok(());
            }
            Err(problem) => return Err(problem),
        };
        let site = Site {
            entry,
            resource: &resource,
            namespace: None,
        };
        match &entry.namespace {
            Field::Literal(_) if !resource.namespaced && self.policy.selector.is_some() => {
                Err(deselected("namespace", "namespace"))
            }
            _ if !resource.namespaced => self.site(site),
            Field::Literal(namespace) => self.site(Site {
                namespace: Some(namespace),
                ..site
            }),
            _ if follows_selector => self.selection(site),
            Field::Templated => self.site(site),
            Field::Empty => Err(Problem::Invalid(MISSING_NAMESPACE, nothing_selected(entry))),
        }
    }

    fn resource(&self, entry: &Entry) -> Result<Arc<Resource>, Problem> {
        let (api_version, kind) = (entry.kind.api_version(), &entry.kind.kind);
        if api_version.is_empty() || kind.is_empty() {
            let message = format!(
                "The kind and apiVersion fields are required on the object template at index {} in policy {}",
                entry.index, self.policy.name
            );
            return Err(Problem::Invalid(
                "K8s decode object definition error",
                message,
            ));
        }
        match self.view.resource(&api_version, kind) {
            Lookup::Found(resource) if !resource.watchable && self.policy.needs_watches() => {
                let message = format!(
                    "{} cannot be watched: set spec.evaluationInterval.compliant and .noncompliant to a duration",
                    resource.plural
                );
                Err(Problem::Invalid("unwatchable resource", message))
            }
            Lookup::Found(resource) => Ok(resource),
            Lookup::Absent => {
                let message = format!(
                    "couldn't find mapping resource with kind {kind} in API version {api_version}, please check if you have CRD deployed"
                );
                Err(Problem::Invalid("K8s error", message))
            }
            Lookup::Unknown(why) => Err(Problem::Unseen(why)),
        }
    }

    /// A template may use `skipObject` to stand down on clusters that lack its kind.
    fn skips_everywhere(&self, entry: &Entry, follows_selector: bool) -> bool {
        let Source::Rendered {
            template,
            may_skip: true,
        } = &entry.source
        else {
            return false;
        };
        let skips = |namespace: Option<&str>| {
            let context = ObjectContext {
                namespace,
                name: entry.name.literal().map(|name| &**name),
                object: Some(&json!({})),
            };
            template
                .render(&context, &Reads::new(self.view))
                .is_ok_and(|rendered| rendered.value.is_none())
        };
        if follows_selector && template.uses(Variable::ObjectNamespace) {
            self.view
                .selected()
                .is_ok_and(|all| all.iter().all(|namespace| skips(Some(namespace))))
        } else {
            skips(entry.namespace.literal().map(|namespace| &**namespace))
        }
    }

    /// The part of a selector-driven entry that falls to the policy's own unit.
    fn selection(&mut self, site: Site) -> Result<(), Problem> {
        let any = if let Body::Entries(_) = *self.policy.body {
            self.view.any_selected().map_err(Problem::Unseen)?
        } else {
            let selected = self.view.selected().map_err(Problem::Unseen)?;
            for namespace in &selected {
                self.site(Site {
                    namespace: Some(&namespace.as_str().into()),
                    ..site
                })?;
            }
            !selected.is_empty()
        };
        match self
            .policy
            .selector
            .as_ref()
            .and_then(|selector| selector.member_roll.as_ref())
        {
            _ if any => Ok(()),
            Some(roll) => {
                let finding = site.finding(&Arc::default(), "", Outcome::Other);
                let message = format!(
                    "no namespace of the roll {roll} is selected, so there are no {} to check",
                    site.resource.plural
                );
                self.out
                    .findings
                    .push(finding.saying(State::Compliant, "No members", message));
                Ok(())
            }
            None if site.entry.namespace == Field::Templated => Err(Problem::NoneSelected(
                TEMPLATE_ERROR,
                mismatch_with("namespace", "namespace"),
            )),
            None => Err(Problem::NoneSelected(
                MISSING_NAMESPACE,
                nothing_selected(site.entry),
            )),
        }
    }
}
