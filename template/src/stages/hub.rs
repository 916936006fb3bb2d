use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::Runaway;
use crate::env::{Env, Stage};
use crate::error::{Error, Fault};
use crate::exec::Traced;
use crate::functions::{self, is_true};
use crate::limits::Limit;
use crate::sealed::{is_word, seal};
use crate::syntax::{Segment, Token, tokenize};
use crate::value::{Map, MapKind, Origin, Value};
use crate::yaml::{Document, Piece, Pieces};
use crate::{Host, Rendered};

/// Set to `"true"` on a policy whose hub render read a Secret.
pub const SENSITIVE_ANNOTATION: &str = "muster.dev/sensitive";

const LABELS: &str = "ManagedClusterLabels";
const DISABLE_ANNOTATION: &str = "policy.open-cluster-management.io/disable-templates";

#[derive(Clone, Copy, Debug)]
pub struct HubContext<'a> {
    pub cluster_name: &'a str,
    pub cluster_labels: &'a BTreeMap<String, String>,
    /// The root policy's `name`, `namespace`, `labels` and `annotations`.
    pub policy_metadata: &'a Json,
}

/// A ConfigurationPolicy that holds `{{hub … hub}}` actions.
#[derive(Debug)]
pub struct HubTemplate {
    document: Document,
    runaway: Runaway,
}

impl HubTemplate {
    /// Gives `None` if there is nothing to render.
    pub fn parse(policy: &Json) -> Result<Option<Self>, Error> {
        let Some(document) = Document::parse(policy, Stage::Hub)? else {
            return Ok(None);
        };
        if has_cluster_stage(policy) {
            document
                .program
                .segments
                .iter()
                .try_for_each(check_cluster_functions)?;
        }
        Ok(Some(Self {
            document,
            runaway: Runaway::default(),
        }))
    }

    pub fn may_read_labels(&self) -> bool {
        let program = &self.document.program;
        program.passes_dot || program.root_fields.contains(LABELS)
    }

    /// The result is ready for an agent: its cluster stage will not run what was looked up here.
    pub fn render(&self, context: &HubContext, host: &dyn Host) -> Result<Rendered<Json>, Error> {
        let env = Env::new(Stage::Hub, Some(host));
        let variables = variables(context, &env).map_err(|limit| Error::new(limit, None))?;
        let (document, pieces) =
            self.runaway
                .guard(&env, self.document.program.reads_dot, || {
                    self.document.run(variables, &env)
                })?;
        let plain = |_: &[String], pieces: &[Piece]| Pieces::concat(pieces);
        let unplaced = |fault| Error::new(fault, None);
        let metadata = pieces
            .fill(document["metadata"].clone(), &plain)
            .map_err(unplaced)?;
        let filled = if has_cluster_stage(&json!({ "metadata": metadata })) {
            pieces.fill(document, &join_for_cluster_stage)
        } else {
            pieces.fill(document, &plain)
        };
        let mut policy = filled.map_err(unplaced)?;
        if env.effects().sensitive {
            mark_sensitive(&mut policy).ok_or_else(|| {
                unplaced(Fault::usage("metadata and its annotations must be maps"))
            })?;
        }
        Ok(env.rendered(policy))
    }
}

fn has_cluster_stage(policy: &Json) -> bool {
    !policy["metadata"]["annotations"][DISABLE_ANNOTATION]
        .as_str()
        .is_some_and(is_true)
}

fn variables(context: &HubContext, env: &Env) -> Result<Traced, Limit> {
    let labels = || {
        context
            .cluster_labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    };
    // Well-formed names and labels cannot be template code, so an author may build code with them.
    let harmless = is_word(context.cluster_name)
        && labels().all(|(key, value)| is_word(key) && is_word(value));
    let variables = [
        ("ManagedClusterName", Value::from(context.cluster_name)),
        (LABELS, Map::of(MapKind::Strings, labels()).into()),
        (
            "PolicyMetadata",
            Value::from_json(context.policy_metadata, &env.budget)?,
        ),
    ];
    let origin = if harmless {
        Origin::Authored
    } else {
        Origin::LookedUp
    };
    Ok(Traced {
        value: Map::of(MapKind::Context, variables).into(),
        origin,
    })
}

/// Seals whatever the cluster stage could mistake for source, or quote in an error.
fn join_for_cluster_stage(keys: &[String], pieces: &[Piece]) -> String {
    let plain = Pieces::concat(pieces);
    let is_source = match keys {
        [spec, field, rest @ ..] if spec == "spec" => match field.as_str() {
            "object-templates" => {
                rest.first().is_some_and(|key| key == "objectDefinition") && plain.contains("{{")
            }
            "object-templates-raw" | "customMessage" => {
                plain.contains("{{") || pieces.iter().any(|piece| piece.origin == Origin::Secret)
            }
            _ => false,
        },
        _ => false,
    };
    if !is_source {
        return plain;
    }
    let mut joined = String::new();
    for Piece { text, origin } in pieces {
        if text.is_empty()
            || *origin == Origin::Authored
            || (*origin == Origin::LookedUp && is_word(text))
        {
            joined.push_str(text);
        } else {
            // A brace just before the seal would open it one character early.
            let brace = if joined.ends_with('{') && !joined.ends_with("{{") {
                joined.pop()
            } else {
                None
            };
            joined.push_str(&seal(
                &format!("{}{text}", String::from_iter(brace)),
                *origin,
            ));
        }
    }
    joined
}

fn mark_sensitive(policy: &mut Json) -> Option<()> {
    let mut map = policy.as_object_mut()?;
    for key in ["metadata", "annotations"] {
        let child = map.entry(key).or_insert(Json::Null);
        if child.is_null() {
            *child = json!({});
        }
        map = child.as_object_mut()?;
    }
    map.insert(SENSITIVE_ANNOTATION.to_owned(), "true".into());
    Some(())
}

/// A field with hub actions cannot be parsed for the cluster stage until it is rendered, but the
/// functions that are refused can be found already.
fn check_cluster_functions(segment: &Segment) -> Result<(), Error> {
    if !segment
        .field
        .as_ref()
        .is_some_and(|field| field.starts_with("spec."))
    {
        return Ok(());
    }
    let (left, right) = Stage::Hub.delimiters();
    let blank = |action: &str| {
        action
            .chars()
            .map(|c| if c == '\n' { c } else { ' ' })
            .join("")
    };
    let mut text = String::new();
    let mut rest = segment.text.as_str();
    while let Some(start) = rest.find(left)
        && let Some(length) = rest[start..].find(right)
    {
        let end = start + length + right.len();
        text.extend([&rest[..start], &blank(&rest[start..end])]);
        rest = &rest[end..];
    }
    let segments = [Segment {
        text: text + rest,
        field: segment.field.clone(),
        first_line: segment.first_line,
    }];
    for lexeme in tokenize(&segments, Stage::Object).unwrap_or_default() {
        if let Token::Word(name) = &lexeme.token
            && let Some(fault) = functions::refusal(name)
        {
            return Err(lexeme.position.error(&segments, fault));
        }
    }
    Ok(())
}
