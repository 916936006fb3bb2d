//! A plan in words, before it is dressed for a terminal or for Markdown.

use itertools::Itertools;
use muster_proto::v1::{Action, ObjectChangeGroup, Outcome, Place, PolicyChangeGroup, State};

use super::Plan;
use crate::output::{
    fleet,
    text::{count, some},
};

const NAMES_SHOWN: usize = 5;
const GROUPS_SHOWN: usize = 50;

pub struct Outline {
    /// Our own words and numbers only.
    pub total: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: &'static str,
    /// Whether the reader must not miss it.
    pub warning: bool,
    pub items: Vec<Item>,
}

/// All its text may come from a file or a cluster.
#[derive(Default)]
pub struct Item {
    pub action: Action,
    pub headline: String,
    pub details: Vec<(&'static str, String)>,
    pub diff: String,
}

impl From<String> for Item {
    fn from(headline: String) -> Self {
        Self {
            headline,
            ..Self::default()
        }
    }
}

impl Outline {
    pub fn new(plan: &Plan, all: bool) -> Self {
        let (names, groups) = if all {
            (usize::MAX, usize::MAX)
        } else {
            (NAMES_SHOWN, GROUPS_SHOWN)
        };
        let summary = &plan.summary;
        let documents = summary
            .documents
            .iter()
            .filter(|one| one.outcome() != Outcome::Unchanged || !one.note.is_empty());
        // Deletions come first, so that a long plan never hides them.
        let changes = plan.changes.iter().sorted_by_key(|group| -group.action);
        let held = plan
            .policies
            .iter()
            .filter_map(|group| group.policy.as_ref())
            .flat_map(|policy| {
                policy
                    .held
                    .iter()
                    .map(|reason| format!("{}: {reason}", policy.policy))
            });
        let silent = summary
            .silent
            .iter()
            .into_group_map_by(|one| &one.reason)
            .into_iter()
            .sorted_by_key(|(reason, _)| *reason);
        let silent = silent.map(|(reason, clusters)| {
            format!(
                "{}: {reason}",
                some(clusters.iter().map(|one| &one.cluster), names)
            )
        });
        let section = |title, warning, mut items: Vec<Item>| {
            if let more @ 1.. = items.len().saturating_sub(groups) {
                items.truncate(groups);
                items.push(format!("and {more} more, which --all shows").into());
            }
            Section {
                title,
                warning,
                items,
            }
        };
        let mut sections = vec![
            section(
                "Documents",
                false,
                documents.map(fleet::outcome).map_into().collect(),
            ),
            section(
                "Policies",
                false,
                plan.policies
                    .iter()
                    .map(|group| policy_item(group, names))
                    .collect(),
            ),
            section(
                "Objects",
                false,
                changes.map(|group| change_item(group, names)).collect(),
            ),
            section(
                "Deletions would be held for approval",
                true,
                summary
                    .held
                    .iter()
                    .cloned()
                    .chain(held)
                    .unique()
                    .map_into()
                    .collect(),
            ),
            section(
                "These clusters did not answer",
                true,
                silent.map_into().collect(),
            ),
        ];
        sections.retain(|section| !section.items.is_empty());
        Self {
            total: total(plan),
            sections,
        }
    }
}

fn total(plan: &Plan) -> String {
    let summary = &plan.summary;
    if plan.changes_nothing() && summary.silent.is_empty() {
        return "No changes".into();
    }
    let silent = match summary.silent.len() {
        0 => String::new(),
        silent => format!(", of which {silent} did not answer"),
    };
    format!(
        "Plan: {} to create, {} to change, {} to recreate, {} to delete, on {}{silent}",
        summary.creates,
        summary.updates,
        summary.recreates,
        summary.deletes,
        count(summary.clusters as usize, "cluster"),
    )
}

fn policy_item(group: &PolicyChangeGroup, names: usize) -> Item {
    let policy = group.policy.clone().unwrap_or_default();
    let verdict = match (policy.before(), policy.after()) {
        (_, State::Unspecified) => "leaves".to_owned(),
        (State::Unspecified, after) => format!("arrives as {after} on"),
        (before, after) if before == after => format!("stays {after} on"),
        (before, after) => format!("turns from {before} to {after} on"),
    };
    let message = if policy.after() == State::Compliant {
        ""
    } else {
        &policy.message
    };
    let details = [
        ("clusters", some(group.clusters.iter(), names)),
        ("namespaces entering", some(policy.entering.iter(), names)),
        ("namespaces leaving", some(policy.leaving.iter(), names)),
        ("message", message.to_owned()),
    ];
    Item {
        headline: format!(
            "{} {verdict} {}",
            policy.policy,
            count(group.clusters.len(), "cluster")
        ),
        details: details
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .collect(),
        ..Item::default()
    }
}

fn change_item(group: &ObjectChangeGroup, names: usize) -> Item {
    let verb = match group.action() {
        Action::Create => "create",
        Action::Update | Action::Unspecified => "change",
        Action::Recreate => "recreate",
        Action::Delete => "delete",
    };
    let namespaced = group
        .places
        .iter()
        .any(|place| !place.namespaces.is_empty());
    let within = if namespaced {
        format!(" in {}", count(group.count as usize, "namespace"))
    } else {
        String::new()
    };
    let place = |place: &Place| match &place.namespaces[..] {
        [] => place.cluster.clone(),
        namespaces => format!("{} ({})", place.cluster, some(namespaces.iter(), names)),
    };
    let (object, clusters) = (
        fleet::object(group.object.as_ref()),
        count(group.clusters as usize, "cluster"),
    );
    Item {
        action: group.action(),
        headline: format!("{verb} {object}{within} on {clusters}"),
        details: vec![
            ("policy", group.policy.clone()),
            ("where", some(group.places.iter().map(place), names)),
        ],
        diff: group.diff.clone(),
    }
}
