//! Finds the objects that one entry is about in one namespace: by name, by labels or by content.

use std::sync::Arc;

use muster_template::{ObjectContext, Variable};
use serde_json::{Value, json};

use super::{
    Claim, Lookup, State, Target,
    definition::Definition,
    entry::{Field, Source, metadata_text, untyped_identity},
    expand::{Expander, Problem, TEMPLATE_ERROR},
    finding::Outcome,
    selection::{MISSING_NAMESPACE, Site, deselected, no_namespace},
};
use crate::{
    compare::{Grade, Rules},
    configuration::ComplianceType,
    selector::LabelSelector,
};

/// A definition with the namespace and name that it came to. An empty name means any object.
struct Resolved {
    definition: Arc<Definition>,
    namespace: Arc<str>,
    name: Arc<str>,
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

impl Expander<'_> {
    pub fn site(&mut self, site: Site) -> Result<(), Problem> {
        if let Some(labels) = &site.entry.object_selector {
            return self.labelled(site, labels);
        }
        match self.resolve(site, site.entry.name.literal(), None)? {
            Some(resolved) if resolved.name.is_empty() => self.unnamed(site, &resolved)?,
            Some(resolved) => self.target(site, resolved, Claim::Declared),
            None => self.note(site, Outcome::Skipped),
        }
        Ok(())
    }

    fn note(&mut self, site: Site, outcome: Outcome) {
        let namespace = site.namespace.cloned().unwrap_or_default();
        self.out
            .findings
            .push(site.finding(&namespace, "", outcome));
    }

    fn target(
        &mut self,
        site: Site,
        Resolved {
            definition,
            namespace,
            name,
        }: Resolved,
        claim: Claim,
    ) {
        self.out.targets.push(Target {
            template: site.entry.index,
            resource: site.resource.clone(),
            namespace,
            name,
            claim: if site.entry.forbids() {
                Claim::Forbidden
            } else {
                claim
            },
            enforce: self.policy.enforces(),
            wary: false,
            definition,
        });
    }

    /// Each object that the `objectSelector` takes becomes a target.
    fn labelled(&mut self, site: Site, labels: &LabelSelector) -> Result<(), Problem> {
        if site.resource.namespaced && site.namespace.is_none() {
            // Listing every namespace instead would reach objects that the policy never meant.
            return match self.resolve(site, None, None)? {
                Some(resolved) => self.labelled(
                    Site {
                        namespace: Some(&resolved.namespace),
                        ..site
                    },
                    labels,
                ),
                None => {
                    self.note(site, Outcome::Skipped);
                    Ok(())
                }
            };
        }
        let namespace = site.namespace.map_or("", |namespace| namespace);
        let objects = self
            .view
            .list(site.resource, namespace, labels)
            .map_err(Problem::Unseen)?;
        let before = self.out.targets.len();
        let mut otherwise = if objects.is_empty() {
            Outcome::NothingMatched
        } else {
            Outcome::Skipped
        };
        for object in &objects {
            let Some(resolved) = self.resolve(site, Some(&name_of(object).into()), Some(object))?
            else {
                continue;
            };
            let Definition { rules, body, .. } = &*resolved.definition;
            if site.entry.forbids() && site.entry.name == Field::Empty && !rules.fits(body, object)
            {
                otherwise = Outcome::AbsentAsRequired;
            } else {
                self.target(site, resolved, Claim::Matched);
            }
        }
        if self.out.targets.len() == before {
            self.note(site, otherwise);
        }
        Ok(())
    }

    /// A definition without a name asks whether any object fits it, and never causes a write.
    fn unnamed(
        &mut self,
        site: Site,
        Resolved {
            definition,
            namespace,
            ..
        }: &Resolved,
    ) -> Result<(), Problem> {
        let objects = self
            .view
            .list(site.resource, namespace, &LabelSelector::default())
            .map_err(Problem::Unseen)?;
        let exact = site.entry.options.compliance == ComplianceType::MustOnlyHave;
        let rules = Rules::new(&site.resource.group, &site.resource.kind, exact, exact);
        let fitting: Vec<_> = objects
            .iter()
            .filter(|object| rules.fits(&definition.body, object))
            .collect();
        let outcome = match (site.entry.forbids(), &fitting[..]) {
            (true, []) => Outcome::AbsentAsRequired,
            (true, _) => Outcome::Present,
            (false, []) if objects.is_empty() => Outcome::NotFound,
            (false, []) => Outcome::Mismatch,
            (false, [only]) if definition.rules.grade(&definition.body, only) != Grade::Equal => {
                self.out.targets.push(Target {
                    template: site.entry.index,
                    resource: site.resource.clone(),
                    namespace: namespace.clone(),
                    name: name_of(only).into(),
                    claim: Claim::Matched,
                    enforce: false,
                    wary: false,
                    definition: definition.clone(),
                });
                return Ok(());
            }
            (false, _) => Outcome::Matches,
        };
        let names = fitting
            .iter()
            .map(|object| name_of(object))
            .chain(fitting.is_empty().then_some(""));
        self.out.findings.extend(names.map(|name| {
            let mut finding = site.finding(namespace, name, outcome);
            finding.edit().sensitive = definition.sensitive;
            finding
        }));
        Ok(())
    }

    /// Renders the entry for one object. `None` if the template skips it.
    fn resolve(
        &mut self,
        site: Site,
        name: Option<&Arc<str>>,
        object: Option<&Value>,
    ) -> Result<Option<Resolved>, Problem> {
        let Site {
            entry,
            resource,
            namespace,
        } = site;
        let template = match &entry.source {
            Source::Rendered { template, .. } => template,
            Source::Fixed(definition) => {
                let (namespace, name) = (
                    namespace.cloned().unwrap_or_default(),
                    name.cloned().unwrap_or_default(),
                );
                return Ok(Some(Resolved {
                    definition: definition.clone(),
                    namespace,
                    name,
                }));
            }
        };
        let fetched = match (name, object) {
            (Some(name), None) if template.uses(Variable::Object) => {
                Some(self.own_object(site, name)?)
            }
            _ => None,
        };
        let context = ObjectContext {
            namespace: namespace.map(|namespace| &**namespace),
            name: name.map(|name| &**name),
            object: object.or(fetched.as_ref()),
        };
        let rendered = self.render(entry.index, Option::as_ref, |host| {
            template.render(&context, host)
        })?;
        let body = match rendered.value {
            None => return Ok(None),
            Some(Value::Object(body)) if untyped_identity(&body).is_none() => body,
            Some(_) => {
                let message =
                    "the rendered definition must be a map whose name and namespace are strings";
                return Err(Problem::Invalid(TEMPLATE_ERROR, message.to_owned()));
            }
        };
        let agreed =
            |key, given: Option<&Arc<str>>, selector| match (metadata_text(&body, key), given) {
                (text, None) => Ok(text.into()),
                (text, Some(given)) if text.is_empty() || text == &**given => Ok(given.clone()),
                _ => Err(deselected(key, selector)),
            };
        let name: Arc<str> = agreed("name", name, "object")?;
        let namespace = if resource.namespaced {
            agreed("namespace", namespace, "namespace")?
        } else {
            Arc::default()
        };
        if resource.namespaced && namespace.is_empty() {
            return Err(Problem::Invalid(
                MISSING_NAMESPACE,
                no_namespace(entry, Some(&name), "after template resolution"),
            ));
        }
        let sensitive = rendered.effects.sensitive || self.policy.sensitive;
        let definition = Arc::new(Definition::new(body, resource, entry.options, sensitive));
        Ok(Some(Resolved {
            definition,
            namespace,
            name,
        }))
    }

    /// The value of `.Object`: empty if the object is absent or its namespace is not known yet.
    fn own_object(&self, site: Site, name: &str) -> Result<Value, Problem> {
        if site.resource.namespaced
            && (site.namespace.is_none() || site.entry.namespace == Field::Templated)
        {
            return Ok(json!({}));
        }
        match self.view.get(
            site.resource,
            site.namespace.map_or("", |namespace| namespace),
            name,
        ) {
            Lookup::Found(object) => Ok(object),
            Lookup::Absent => Ok(json!({})),
            Lookup::Unknown(why) => Err(Problem::Unresolved(State::Unknown, why)),
        }
    }
}
