//! Settles what one target needs, with dry runs where the evaluator asks for them. Writes nothing.

use muster_policy::eval::{ApiError, Finding, State, Step, Target};
use serde_json::Value;

use crate::engine::{
    cluster::{
        api::{Api, Failure, Mode},
        object::{Arrival, ObjectId},
    },
    pruning::mark::Live,
};

pub enum Change {
    Create(Value),
    /// With the fields that differ.
    Update(Value, Vec<String>),
    Recreate(Value),
    Delete,
}

pub struct Decision {
    /// The verdict as things stand.
    pub finding: Finding,
    pub change: Option<Change>,
    /// The verdict rests on this, and rights, quotas and admission rules change without notice.
    pub refusal: Option<Failure>,
}

pub async fn decide(api: &Api, target: &Target, live: Option<&Live>) -> Result<Decision, Failure> {
    let id = ObjectId::of(target);
    let mut step = target.assess(live.map(|live| &live.value));
    let mut refusal = None;
    let (finding, change) = loop {
        step = match (step, live) {
            (Step::Done(finding), _) => break (finding, None),
            (Step::Create { object, finding }, _) => break (finding, Some(Change::Create(object))),
            (Step::Delete { finding }, _) => break (finding, Some(Change::Delete)),
            (Step::Recreate { object, finding }, _) => {
                break (finding, Some(Change::Recreate(object)));
            }
            (
                Step::Update {
                    object,
                    finding,
                    fields,
                },
                _,
            ) => {
                break (finding, Some(Change::Update(object, fields)));
            }
            (Step::DryRun { object, trial }, Some(live)) => {
                let reply = api.update(&id, &live.stamp.on(object), Mode::DryRun).await;
                let reply = judgement(&id, reply)?;
                refusal = reply.as_ref().err().cloned();
                target.after_dry_run(&live.value, trial, reply.as_ref().map_err(AsRef::as_ref))
            }
            (Step::DryCreate { object, trial }, Some(live)) => {
                let reply = api.create(&id, &live.stamp.on(object), Mode::DryRun).await;
                let reply = judgement(&id, reply)?;
                refusal = reply.as_ref().err().cloned();
                target.after_dry_create(&live.value, trial, reply.as_ref().map_err(AsRef::as_ref))
            }
            (Step::DryRun { .. } | Step::DryCreate { .. }, None) => {
                unreachable!("a dry run compares with a live object")
            }
        };
    };
    let refusal = refusal
        .filter(|_| finding.state() != State::Compliant)
        .map(Failure::Refused);
    Ok(Decision {
        finding,
        change,
        refusal,
    })
}

/// The server's opinion of an object, as opposed to a failure to get one.
fn judgement(
    id: &ObjectId,
    reply: Result<Value, Failure>,
) -> Result<Result<Value, Box<ApiError>>, Failure> {
    match reply {
        Ok(value) => Ok(Ok(Live::of(&Arrival::new(&id.resource, value).object).value)),
        Err(failure) if failure.is_passing() || failure.code() == Some(404) => Err(failure),
        Err(Failure::Refused(error)) => Ok(Err(error)),
        Err(failure) => Err(failure),
    }
}

/// The verdict when a dry run got no answer. The server's text is left out where it could quote
/// a secret.
pub fn undecided(target: &Target, failure: &Failure) -> Finding {
    target.unknown(match failure.code() {
        Some(code) if target.is_sensitive() => format!("the dry run failed ({code})"),
        _ => format!("the dry run failed: {failure}"),
    })
}
