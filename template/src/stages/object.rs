use serde_json::Value as Json;

use super::{OCM_CIPHERTEXT, Runaway, ciphertext_error};
use crate::env::{Env, Stage};
use crate::error::{Error, Kind};
use crate::exec::Traced;
use crate::limits::Limit;
use crate::value::{Map, MapKind, Origin, Value};
use crate::yaml::{Document, Pieces};
use crate::{Host, Rendered};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    ObjectNamespace,
    ObjectName,
    Object,
}

impl Variable {
    fn name(self) -> &'static str {
        match self {
            Self::ObjectNamespace => "ObjectNamespace",
            Self::ObjectName => "ObjectName",
            Self::Object => "Object",
        }
    }
}

/// The target of a render. With a name and no object, `.Object` is an empty map.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObjectContext<'a> {
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub object: Option<&'a Json>,
}

/// An `objectDefinition` that holds actions.
#[derive(Debug)]
pub struct ObjectTemplate {
    document: Document,
    runaway: Runaway,
}

impl ObjectTemplate {
    /// Gives `None` if there is nothing to render.
    pub fn parse(definition: &Json) -> Result<Option<Self>, Error> {
        if Document::mentions(definition, OCM_CIPHERTEXT)? {
            return Err(ciphertext_error());
        }
        let document = Document::parse(definition, Stage::Object)?;
        Ok(document.map(|document| Self {
            document,
            runaway: Runaway::default(),
        }))
    }

    /// A render sees only the variables for which this is true.
    pub fn uses(&self, variable: Variable) -> bool {
        self.document.program.root_fields.contains(variable.name())
    }

    /// The value is `None` if the template called `skipObject`.
    pub fn render(
        &self,
        context: &ObjectContext,
        host: &dyn Host,
    ) -> Result<Rendered<Option<Json>>, Error> {
        let env = Env::new(Stage::Object, Some(host));
        let context = self
            .variables(context, &env)
            .map_err(|limit| Error::new(limit, None))?;
        let uses_context = [
            Variable::ObjectNamespace,
            Variable::ObjectName,
            Variable::Object,
        ]
        .into_iter()
        .any(|variable| self.uses(variable));
        match self
            .runaway
            .guard(&env, uses_context, || self.document.run(context, &env))
        {
            Ok((document, pieces)) => {
                let filled = pieces.fill(document, &|_, pieces| Pieces::concat(pieces));
                Ok(env.rendered(Some(filled.map_err(|fault| Error::new(fault, None))?)))
            }
            Err(error) if error.kind() == Kind::Skipped => Ok(env.rendered(None)),
            Err(error) => Err(error),
        }
    }

    fn variables(&self, context: &ObjectContext, env: &Env) -> Result<Traced, Limit> {
        let mut origin = Origin::LookedUp;
        let object = match context.object {
            _ if !self.uses(Variable::Object) => None,
            Some(object) => {
                origin = origin.max(Origin::of_kind(object["kind"].as_str().unwrap_or_default()));
                Some(Value::from_json(object, &env.budget)?)
            }
            None => context.name.map(|_| Map::default().into()),
        };
        let variables = [
            (
                Variable::ObjectNamespace,
                context.namespace.map(Value::from),
            ),
            (Variable::ObjectName, context.name.map(Value::from)),
            (Variable::Object, object),
        ];
        let used = variables
            .into_iter()
            .filter(|(variable, _)| self.uses(*variable));
        let entries = used.filter_map(|(variable, value)| Some((variable.name(), value?)));
        Ok(Traced {
            value: Map::of(MapKind::Context, entries).into(),
            origin,
        })
    }
}
