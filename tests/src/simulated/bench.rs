//! Benchmarks of whole fleets. Each checks the result of the work that it times.

use std::fs;
use std::io::{self, Read};
use std::process::Stdio;
use std::time::{Duration, Instant};

use muster_proto::v1::{self, State};
use serde_json::{Value, json};

use super::Simulation;
use crate::measure::{Figure, Unit, Usage, percentile};
use crate::{Agent, Command, ControlPlane, Hub, Objects};
use crate::{config_map, filter, muster, namespace, policy, repository_path, scratch_dir};

const SUBJECT: &str = "muster";
const ROUNDS: usize = 5;

fn numbered_policy(number: usize, version: usize) -> Value {
    let name = format!("policy-{number:03}");
    let spec = json!({"namespaceSelector": {"include": ["team-*"]}, "severity": "medium"});
    let data = json!({"owner": "platform", "version": version.to_string()});
    policy(&name, spec, config_map(&name, data))
}

/// Returns when every result of `policy`, or of all if it is empty, is current and compliant.
async fn converge(hub: &Hub, policy: &str, results: usize) {
    let request = v1::WaitRequest {
        filter: filter("", policy),
        timeout: (2 * crate::patience()).try_into().ok(),
    };
    let reply = hub
        .api()
        .wait(request)
        .await
        .expect("the hub answers")
        .into_inner();
    assert!(reply.satisfied, "{}", reply.message);
    let counts = reply.status.and_then(|status| status.totals?.results);
    assert_eq!(counts.unwrap_or_default().compliant as usize, results);
}

/// A hub on which every policy is compliant on every cluster, and how long that took.
async fn converged_fleet(clusters: usize, policies: usize) -> (Hub, Simulation, Duration) {
    let hub = Hub::start().await;
    let simulation = Simulation::start(&hub, clusters).await;
    let documents: Vec<_> = (0..policies)
        .map(|number| numbered_policy(number, 0))
        .collect();
    let start = Instant::now();
    hub.apply(documents).await;
    converge(&hub, "", clusters * policies).await;
    (hub, simulation, start.elapsed())
}

/// The median time of `work`.
async fn median(rounds: usize, mut work: impl AsyncFnMut(usize)) -> Duration {
    let mut times = Vec::new();
    for round in 1..=rounds {
        let start = Instant::now();
        work(round).await;
        times.push(start.elapsed());
    }
    percentile(&times, 50)
}

/// Makes about one result in fifty a violation, and waits until the hub has them all.
async fn break_some(hub: &Hub, simulation: &Simulation, policies: usize) {
    let broken =
        |cluster: &str, policy: &str| cluster.ends_with('0') && policy.ends_with(['0', '5']);
    simulation.set_verdicts(move |cluster, policy| {
        if broken(cluster, policy) {
            State::NonCompliant
        } else {
            State::Compliant
        }
    });
    let expected = simulation.names().len().div_ceil(10) * policies.div_ceil(5);
    crate::eventually_eq("the violations", expected, async || {
        let counts = hub
            .status("", "")
            .await
            .totals
            .and_then(|totals| totals.results);
        counts.unwrap_or_default().non_compliant as usize
    })
    .await;
}

/// One hub under a large fleet: a change, queries, a restart, and its memory through them all.
pub async fn hub(clusters: usize, policies: usize) -> Vec<Figure> {
    let (hub, simulation, first) = converged_fleet(clusters, policies).await;
    let work = |what: &str| format!("Hub, {clusters} clusters by {policies} policies: {what}");
    let time = |what: &str, time| Figure::time(work(what), SUBJECT, time);
    let mut figures = vec![time("all policies placed and reported", first)];

    let cpu = || [hub.pid(), std::process::id()].map(|pid| Usage::of(pid).cpu);
    let before = cpu();
    let change = median(ROUNDS, async |round| {
        hub.apply(numbered_policy(1, round)).await;
        converge(&hub, "policy-001", clusters).await;
    });
    figures.push(time("one policy changed, all verdicts back", change.await));
    for ((who, after), before) in ["hub", "simulator"].into_iter().zip(cpu()).zip(before) {
        let each = after.saturating_sub(before) / ROUNDS as u32;
        figures.push(time(&format!("the {who}'s CPU for that change"), each));
    }

    break_some(&hub, &simulation, policies).await;
    let violations = v1::Filter {
        cluster_selector: "env=prod".into(),
        states: vec![State::NonCompliant.into()],
        ..Default::default()
    };
    for (what, filter) in [
        ("one cluster", filter("sim-0001", "")),
        ("one policy", filter("", "policy-001")),
        ("violations by label", Some(violations)),
    ] {
        let request = v1::StatusRequest {
            filter,
            ..Default::default()
        };
        let query = median(4 * ROUNDS, async |_| {
            let status = hub.api().status(request.clone()).await.expect("a status");
            assert!(!status.into_inner().results.is_empty());
        });
        figures.push(time(&format!("query for {what}"), query.await));
    }

    let peak_before_restart = Usage::of(hub.pid()).peak_mib;
    hub.kill();
    simulation.wait_connected(0).await;
    simulation.set_verdicts(|_, _| State::Compliant);
    let start = Instant::now();
    hub.restart().await;
    converge(&hub, "", clusters * policies).await;
    figures.push(time(
        "restart until all have reported again",
        start.elapsed(),
    ));

    let peak = Usage::of(hub.pid()).peak_mib.max(peak_before_restart);
    figures.push(Figure::new(
        work("peak memory"),
        SUBJECT,
        peak,
        Unit::Mebibytes,
    ));
    figures
}

/// `muster plan` of one policy's change, as a whole process.
pub async fn plan(clusters: usize) -> Vec<Figure> {
    let (hub, _simulation, _) = converged_fleet(clusters, 10).await;
    let command = hub
        .muster(&["plan", "-f", "-"])
        .stdin(numbered_policy(1, 1).to_text());
    let plan = command
        .clone()
        .args(["-o", "json"])
        .run()
        .await
        .exits(2)
        .json();
    assert_eq!(plan["changes"][0]["clusters"], clusters);
    let time = median(ROUNDS, async |_| drop(command.run().await.exits(2))).await;
    vec![Figure::time(
        format!("`plan` over {clusters} clusters"),
        SUBJECT,
        time,
    )]
}

/// `muster status` and `muster report`, as whole processes.
pub async fn queries(clusters: usize, policies: usize) -> Vec<Figure> {
    let (hub, simulation, _) = converged_fleet(clusters, policies).await;
    break_some(&hub, &simulation, policies).await;
    let work = |what: &str| format!("{clusters} clusters by {policies} policies: {what}");
    let status = median(ROUNDS, async |_| {
        drop(hub.muster(&["status"]).run().await.exits(2))
    })
    .await;
    let mut figures = vec![Figure::time(work("`status`"), SUBJECT, status)];

    let report = hub.muster(&["report", "-o", "csv"]);
    let tenth = report.clone().args(["-l", "region=r0"]);
    for (what, command, rows) in [
        ("`report`", report, clusters * policies),
        (
            "`report` of a tenth",
            tenth,
            clusters.div_ceil(10) * policies,
        ),
    ] {
        let start = Instant::now();
        let text = command.run().await.exits(2).stdout;
        figures.push(Figure::time(work(what), SUBJECT, start.elapsed()));
        assert_eq!(text.lines().count(), rows + 1);
        let peak = tokio::task::spawn_blocking(move || peak_while_printing(&command, text.len()));
        if let Some(peak) = peak.await.expect("no panic").expect("the report runs") {
            figures.push(Figure::new(
                work(&format!("peak memory of {what}")),
                SUBJECT,
                peak,
                Unit::Mebibytes,
            ));
        }
    }
    figures
}

/// The peak memory of a command just before the last of its `length` bytes, while a full pipe still
/// keeps it alive. `None` if it prints too little for that.
fn peak_while_printing(command: &Command, length: usize) -> io::Result<Option<f64>> {
    const MORE_THAN_A_PIPE_HOLDS: usize = 256 << 10;
    let Some(early) = length.checked_sub(MORE_THAN_A_PIPE_HOLDS) else {
        return Ok(None);
    };
    let mut child = command.to_std().stdout(Stdio::piped()).spawn()?;
    let mut output = child.stdout.take().expect("piped");
    io::copy(&mut output.by_ref().take(early as u64), &mut io::sink())?;
    let peak = Usage::of(child.id()).peak_mib;
    io::copy(&mut output, &mut io::sink())?;
    child.wait()?;
    Ok(Some(peak))
}

/// One real agent that hosts many targets, each enforcing the example baseline.
///
/// The targets share one API server and its namespaces, and each has objects of its own in them.
pub async fn hosted(targets: usize, namespaces: usize) -> Vec<Figure> {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("shared"));
    let tenant = |index| namespace(&format!("team-{index:03}"), &[("tenant", "true")]);
    plane.create_all((0..namespaces).map(tenant)).await;

    let baseline = fs::read_to_string(repository_path("deploy/examples/tenant-baseline.yaml"));
    let mut documents = baseline.expect("the example").to_values();
    let mut policies = 0;
    for document in &mut documents {
        if let Some(name) =
            document.pointer_mut("/spec/object-templates/0/objectDefinition/metadata/name")
        {
            *name = "{{hub .ManagedClusterName hub}}".into();
            policies += 1;
        }
    }
    hub.apply(documents).await;

    let folder = scratch_dir();
    for index in 0..targets {
        let name = format!("target-{index:02}");
        let path = folder.path().join(&name);
        fs::copy(plane.kubeconfig(), path.with_extension("kubeconfig")).expect("a file");
        fs::write(
            path.with_extension("join-token"),
            hub.add_cluster(&name, &[]).await,
        )
        .expect("a file");
    }
    let start = Instant::now();
    let command = muster(&["agent"]).flag("hub", hub.address().to_string());
    let agent = Agent::spawn("hosted agent", command.flag("targets", folder.path()));
    converge(&hub, "", targets * policies).await;
    let elapsed = start.elapsed();
    assert_eq!(
        plane.list("LimitRange", "").await.len(),
        targets * namespaces
    );

    let work = |what| {
        format!(
            "One agent, {targets} targets of {namespaces} namespaces by {policies} policies: {what}"
        )
    };
    vec![
        Figure::time(work("first convergence"), SUBJECT, elapsed),
        Figure::new(
            work("peak memory"),
            SUBJECT,
            Usage::of(agent.pid()).peak_mib,
            Unit::Mebibytes,
        ),
    ]
}
