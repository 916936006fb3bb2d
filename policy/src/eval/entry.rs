//! One entry of `object-templates`, compiled.

use std::sync::Arc;

use muster_template::ObjectTemplate as Template;
use serde_json::{Map, Value};

use super::{Resource, definition::Definition};
use crate::{
    configuration::{ComplianceType, ObjectTemplate, RecordDiff, RecreateOption},
    selector::LabelSelector,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Options {
    pub compliance: ComplianceType,
    pub metadata: ComplianceType,
    pub recreate: RecreateOption,
    pub record_diff: Option<RecordDiff>,
}

/// A definition's name or namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Empty,
    Literal(Arc<str>),
    Templated,
}

impl Field {
    pub fn literal(&self) -> Option<&Arc<str>> {
        match self {
            Self::Literal(text) => Some(text),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) enum Source {
    Fixed(Arc<Definition>),
    Rendered {
        template: Box<Template>,
        may_skip: bool,
    },
}

#[derive(Debug)]
pub(super) struct Entry {
    pub index: u32,
    /// The kind as it is written. Either part may be empty.
    pub kind: Arc<Resource>,
    pub namespace: Field,
    pub name: Field,
    /// Only for a definition without a literal name.
    pub object_selector: Option<LabelSelector>,
    pub options: Options,
    pub source: Source,
}

/// The trimmed name or namespace in a definition's metadata.
pub(super) fn metadata_text<'a>(definition: &'a Map<String, Value>, key: &str) -> &'a str {
    let value = definition
        .get("metadata")
        .and_then(|metadata| metadata.get(key));
    value.and_then(Value::as_str).unwrap_or_default().trim()
}

/// A name such as `2024` must be quoted. Read as no name, it would mean every object of the kind.
pub(super) fn untyped_identity(definition: &Map<String, Value>) -> Option<&'static str> {
    let metadata = definition.get("metadata")?;
    ["name", "namespace"]
        .into_iter()
        .find(|key| !metadata[key].is_string() && !metadata[key].is_null())
}

impl Entry {
    /// With `templates` off, `{{` is plain text.
    pub fn new(
        index: u32,
        entry: ObjectTemplate,
        templates: bool,
        sensitive: bool,
    ) -> Result<Self, muster_template::Error> {
        let definition = entry.object_definition;
        let text = |key| {
            definition
                .get(key)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .trim()
        };
        let kind = Arc::new(Resource::named(text("apiVersion"), text("kind")));
        let field = |key| match metadata_text(&definition, key) {
            text if templates && text.contains("{{") => Field::Templated,
            "" if templates && definition.get("metadata").is_some_and(Value::is_string) => {
                Field::Templated
            }
            "" => Field::Empty,
            text => Field::Literal(text.into()),
        };
        let (namespace, name) = (field("namespace"), field("name"));
        let options = Options {
            compliance: entry.compliance_type,
            metadata: entry
                .metadata_compliance_type
                .unwrap_or(entry.compliance_type),
            recreate: entry.recreate_option.unwrap_or(RecreateOption::None),
            record_diff: entry.record_diff,
        };
        let whole = templates.then(|| Value::Object(definition.clone()));
        let source = match whole.as_ref().map(Template::parse).transpose()?.flatten() {
            Some(template) => {
                let may_skip = whole.is_some_and(|whole| whole.to_string().contains("skipObject"));
                Source::Rendered {
                    template: template.into(),
                    may_skip,
                }
            }
            None => Source::Fixed(Arc::new(Definition::new(
                definition, &kind, options, sensitive,
            ))),
        };
        let object_selector = entry.object_selector.filter(|_| name.literal().is_none());
        Ok(Self {
            index,
            kind,
            namespace,
            name,
            object_selector,
            options,
            source,
        })
    }

    pub fn forbids(&self) -> bool {
        self.options.compliance == ComplianceType::MustNotHave
    }
}
