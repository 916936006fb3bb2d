//! Templates that are one text.

use serde_json::Value as Json;

use super::{OCM_CIPHERTEXT, Runaway, ciphertext_error};
use crate::env::{Env, Stage};
use crate::error::{Error, Fault};
use crate::exec::{self, Traced};
use crate::syntax::{Program, Segment};
use crate::value::{Map, MapKind, Origin, Value};
use crate::{Host, Rendered, yaml};

/// `object-templates-raw`: its output is read as YAML, with nothing escaped.
#[derive(Debug)]
pub struct RawTemplate {
    program: Program,
    runaway: Runaway,
}

impl RawTemplate {
    pub fn parse(source: &str) -> Result<Self, Error> {
        if source.contains(OCM_CIPHERTEXT) {
            return Err(ciphertext_error());
        }
        let source = Segment::whole(yaml::unquote_typed_values(source, Stage::Raw));
        Ok(Self {
            program: Program::parse(vec![source], Stage::Raw)?,
            runaway: Runaway::default(),
        })
    }

    /// The value is always a list. Empty output gives an empty one.
    pub fn render(&self, host: &dyn Host) -> Result<Rendered<Json>, Error> {
        let env = Env::new(Stage::Raw, Some(host));
        let context = Traced {
            value: Map::new(MapKind::Context, Default::default()).into(),
            origin: Origin::Authored,
        };
        let mut text = String::new();
        self.runaway.guard(&env, false, || {
            exec::run(&self.program, context, &env, &mut text)
        })?;
        let fault = match yaml::parse(&text) {
            Ok(Json::Null) => return Ok(env.rendered(Json::Array(Vec::new()))),
            Ok(list @ Json::Array(_)) => return Ok(env.rendered(list)),
            Ok(_) => {
                Fault::Yaml("the template's output is not a list of object templates".to_owned())
            }
            Err(error) => yaml::invalid_output(&error, env.effects().sensitive),
        };
        Err(Error::new(fault, None))
    }
}

/// A `customMessage`. It has sprig's functions, and reads no objects.
#[derive(Debug)]
pub struct MessageTemplate(Program);

impl MessageTemplate {
    pub fn parse(source: &str) -> Result<Self, Error> {
        Program::parse(vec![Segment::whole(source)], Stage::Message).map(Self)
    }

    pub fn render(&self, context: &Json) -> Result<String, Error> {
        let env = Env::new(Stage::Message, None);
        let value =
            Value::from_json(context, &env.budget).map_err(|limit| Error::new(limit, None))?;
        let mut text = String::new();
        exec::run(
            &self.0,
            Traced {
                value,
                origin: Origin::LookedUp,
            },
            &env,
            &mut text,
        )?;
        if env.effects().sensitive {
            return Err(Error::new(
                Fault::usage("a message cannot hold a value from a Secret"),
                None,
            ));
        }
        Ok(text)
    }
}
