//! One read-only evaluation of one policy on a live cluster.

use std::sync::Arc;

use muster_policy::{
    eval::{CompiledPolicy, Tally, Verdict},
    roll::Roll,
};
use tokio::sync::watch;

use super::probe::Probe;
use crate::engine::{
    Engine, EngineOptions,
    orders::{Orders, Waivers},
    work::peek::Peek,
};

/// Makes no request but reads and dry runs. `roll` is the one that the policy names.
pub async fn inspect(
    client: kube::Client,
    policy: CompiledPolicy,
    roll: Option<Roll>,
) -> anyhow::Result<Verdict> {
    let engine = Engine::start(watch::channel(client).1, EngineOptions::default());
    let probe = Probe::new(engine.shared.clone());
    let reachable = probe.once_loaded(|state| state.catalog.peek("v1", "Namespace"));
    reachable.await.map_err(anyhow::Error::msg)?;

    let mut orders = Orders::default();
    orders
        .rolls
        .extend(roll.map(|roll| (format!("local/{}", roll.name()), roll.into())));
    let spec = Arc::new(policy);
    let selection = probe.select("local/policy", &spec, &orders).await;
    let mut tally = Tally::default();
    let keep = |mut trial: super::probe::Trial| {
        let decided = trial
            .decisions
            .into_iter()
            .map(|(_, _, decision)| decision.finding);
        trial.findings.extend(decided);
        tally.set(trial.unit, trial.findings);
    };
    probe
        .try_out(&spec, selection.as_ref(), &Waivers::default(), keep)
        .await;
    let message = tally.message(&spec, &Peek(&engine.shared.lock()));
    Ok(Verdict { tally, message })
}
