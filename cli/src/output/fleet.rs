//! The words and tables that several commands use for the API's messages.

use std::{collections::BTreeMap, fmt::Display};

use anstyle::Style;
use itertools::Itertools;
use jiff::Timestamp;
use muster_proto::{
    time,
    v1::{Cluster, ClusterResult, Counts, DocumentOutcome, ObjectRef, Outcome, State},
};

use super::{
    Cell, Table,
    style::{self, paint},
    text::{self, count},
};

/// Longer messages are cut in tables. `why` and JSON have all of them.
const MESSAGE_CHARACTERS: usize = 160;

pub fn style_of(state: State) -> Style {
    match state {
        State::Compliant => style::GREEN,
        State::NonCompliant => style::RED,
        State::Pending => style::CYAN,
        State::Unknown => style::YELLOW,
        State::Waived => style::MAGENTA,
        State::Unspecified => style::DIM,
    }
}

/// A state's name, or a dash where there is nothing to judge.
pub fn state_name(state: State) -> &'static str {
    if state == State::Unspecified {
        "-"
    } else {
        state.name()
    }
}

pub fn state(state: State) -> String {
    paint(style_of(state), state_name(state))
}

pub fn state_cell(state: State) -> Cell {
    Cell::styled(style_of(state), state_name(state))
}

/// "1 NonCompliant, 12 Compliant", worst first.
pub fn counts(counts: Option<Counts>) -> String {
    let counts = counts.unwrap_or_default();
    let present = State::WORST_FIRST
        .into_iter()
        .filter(|&state| counts.get(state) > 0);
    or_dash(
        present
            .map(|state| format!("{} {state}", counts.get(state)))
            .join(", "),
    )
}

pub fn or_dash(words: impl Display) -> String {
    Some(words.to_string())
        .filter(|words| !words.is_empty())
        .unwrap_or_else(|| "-".into())
}

/// "Secret shop/pull", or "Namespace shop".
pub fn object(object: Option<&ObjectRef>) -> String {
    let Some(ObjectRef {
        kind,
        namespace,
        name,
        ..
    }) = object
    else {
        return "-".into();
    };
    let path = [namespace, name]
        .into_iter()
        .filter(|part| !part.is_empty())
        .join("/");
    format!("{kind} {path}").trim().to_owned()
}

/// How long ago, in its largest unit.
pub fn age(at: Option<prost_types::Timestamp>) -> String {
    let Some(at) = at else {
        return "-".into();
    };
    match Timestamp::now()
        .duration_since(time::from_proto(at))
        .as_secs()
        .max(0)
    {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn labels(labels: &BTreeMap<String, String>) -> String {
    or_dash(
        labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .join(","),
    )
}

pub fn mode(enforced: bool) -> &'static str {
    if enforced { "enforce" } else { "inform" }
}

pub fn connection(cluster: &Cluster) -> String {
    let mut words = match (cluster.connected, cluster.enrolled) {
        (true, _) => "connected".to_owned(),
        (false, true) => "disconnected".to_owned(),
        (false, false) => "not joined".to_owned(),
    };
    if cluster.standby_agents > 0 {
        words += &format!(" (+{} on standby)", cluster.standby_agents);
    }
    if cluster.went_back {
        words += " (ahead of the hub's store)";
    }
    words
}

pub fn clusters(clusters: &[Cluster]) -> impl Display + use<> {
    let mut table = Table::new([
        "CLUSTER",
        "STATE",
        "AGENT",
        "SINCE",
        "KUBERNETES",
        "POLICIES",
        "LABELS",
    ]);
    for cluster in clusters {
        table.row([
            (&cluster.name).into(),
            state_cell(cluster.state()),
            connection(cluster).into(),
            age(cluster.since).into(),
            or_dash(&cluster.kubernetes_version).into(),
            counts(cluster.results).into(),
            labels(&cluster.labels).into(),
        ]);
    }
    table
}

pub fn results(results: &[ClusterResult]) -> impl Display + use<> {
    let mut table = Table::new([
        "CLUSTER", "POLICY", "STATE", "MODE", "SEVERITY", "OBJECTS", "AGE", "MESSAGE",
    ]);
    for result in results {
        let objects = result
            .report
            .as_ref()
            .and_then(|report| report.counts)
            .filter(|_| result.current);
        table.row([
            (&result.cluster).into(),
            or_dash(&result.policy).into(),
            state_cell(result.state()),
            if result.terminating {
                "terminating"
            } else if result.policy.is_empty() {
                "-"
            } else {
                mode(result.enforced)
            }
            .into(),
            or_dash(&result.severity).into(),
            or_dash(objects.map_or(String::new(), |all| {
                format!("{}/{}", all.compliant, all.total())
            }))
            .into(),
            age(result.reported).into(),
            result_message(result).into(),
        ]);
    }
    table
}

/// A policy's message without its opening words, which repeat the state.
pub fn gist(state: State, message: &str) -> &str {
    let rest = message
        .strip_prefix(&format!("{state}; "))
        .unwrap_or(message);
    rest.trim_start_matches("violation - ")
        .trim_start_matches("notification - ")
}

fn result_message(result: &ClusterResult) -> String {
    let message = text::shorten(gist(result.state(), &result.message), MESSAGE_CHARACTERS);
    match &result.report {
        Some(last) if !result.current && result.state() == State::Unknown => {
            format!("{message} (last verdict: {})", last.state())
        }
        _ if result.state() == State::Compliant => String::new(),
        _ => message,
    }
}

pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Created => "created",
        Outcome::Changed => "changed",
        Outcome::Unchanged | Outcome::Unspecified => "unchanged",
        Outcome::Deleted => "deleted",
        Outcome::Terminating => "terminating",
        Outcome::NotFound => "not found",
    }
}

/// "ConfigurationPolicy default/deny created, on 3 clusters". Not yet safe for a terminal.
pub fn outcome(outcome: &DocumentOutcome) -> String {
    let mut line = format!(
        "{} {}",
        object(outcome.document.as_ref()),
        outcome_name(outcome.outcome())
    );
    if outcome.clusters > 0 {
        line += &format!(", on {}", count(outcome.clusters as usize, "cluster"));
    }
    if !outcome.note.is_empty() {
        line += &format!(": {}", outcome.note);
    }
    line
}

/// A line for each, in yellow where there is something to know.
pub fn outcomes(outcomes: &[DocumentOutcome]) -> String {
    let style = |one: &DocumentOutcome| {
        if one.note.is_empty() {
            style::PLAIN
        } else {
            style::YELLOW
        }
    };
    outcomes
        .iter()
        .map(|one| paint(style(one), outcome(one)) + "\n")
        .collect()
}
