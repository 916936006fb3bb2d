//! The function library: Go's built-ins, sprig's, and those of Open Cluster Management.

mod builtins;
mod call;
mod cluster;
mod crypto;
mod dates;
mod duration;
mod encoding;
mod lists;
mod maps;
mod numbers;
mod paths;
mod regexes;
mod strings;
mod time;
mod versions;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use call::{Call, Function};
pub(crate) use cluster::is_true;
pub(crate) use duration::format_duration;
pub use duration::parse_duration;
pub(crate) use time::Time;
pub(crate) use versions::Version;

use crate::env::Stage;
use crate::error::Fault;
use crate::value::Value;

type Outcome = Result<Value, Fault>;
type Table = HashMap<&'static str, &'static Function>;

static GENERAL: LazyLock<Table> = LazyLock::new(|| {
    table(&[
        builtins::FUNCTIONS,
        crypto::FUNCTIONS,
        dates::FUNCTIONS,
        encoding::FUNCTIONS,
        lists::FUNCTIONS,
        maps::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        regexes::FUNCTIONS,
        strings::FUNCTIONS,
        versions::FUNCTIONS,
        words::FUNCTIONS,
    ])
});

static CLUSTER: LazyLock<Table> = LazyLock::new(|| table(&[cluster::FUNCTIONS]));

fn table(groups: &[&'static [Function]]) -> Table {
    let functions = groups.iter().copied().flatten();
    functions
        .flat_map(|function| function.names().map(move |name| (name, function)))
        .collect()
}

pub(crate) fn resolve(name: &str, stage: Stage) -> Result<&'static Function, Fault> {
    let misplaced = match name {
        "skipObject" if stage != Stage::Object => {
            Some("skipObject works only in object-templates, outside hub actions")
        }
        "hub" if stage != Stage::Hub => {
            Some("a hub template was not rendered; the policy must come through a hub")
        }
        _ => None,
    };
    if let Some(fault) = misplaced.map(Fault::usage).or_else(|| refusal(name)) {
        return Err(fault);
    }
    let function = CLUSTER
        .get(name)
        .filter(|_| stage != Stage::Message)
        .or_else(|| GENERAL.get(name));
    function
        .copied()
        .ok_or_else(|| Fault::Usage(format!("function {name:?} not defined")))
}

/// Why a function that sprig has is not allowed.
pub(crate) fn refusal(name: &str) -> Option<Fault> {
    let reason = match name {
        "env" | "expandenv" => "it would read the controller's environment",
        "getHostByName" => "it would make a DNS query",
        "genPrivateKey"
        | "genCA"
        | "genCAWithKey"
        | "genSelfSignedCert"
        | "genSelfSignedCertWithKey"
        | "genSignedCert"
        | "genSignedCertWithKey"
        | "buildCustomCert"
        | "derivePassword" => {
            "templates do not generate keys or certificates; keep them in a Secret and use fromSecret"
        }
        _ => return None,
    };
    Some(Fault::Usage(format!(
        "the function {name} is not allowed: {reason}"
    )))
}

/// The receiver is a method's first argument.
pub(crate) fn method(receiver: &Value, name: &str) -> Option<&'static Function> {
    let methods = match receiver {
        Value::Time(_) => dates::TIME_METHODS,
        Value::Duration(_) => dates::DURATION_METHODS,
        Value::Version(_) => versions::METHODS,
        _ => return None,
    };
    methods.iter().find(|method| method.name == name)
}
