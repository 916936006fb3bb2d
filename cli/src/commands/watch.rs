//! `muster watch`.

use itertools::Itertools;
use muster_proto::{
    time,
    v1::{Event, ResultEvent, SelectionEvent, State, WatchRequest, WatchResponse, event::Change},
};
use serde::Serialize;

use crate::{
    Exit, Global,
    client::{
        HubArgs,
        events::{Follower, News},
        filter::FilterArgs,
    },
    output::{
        self, Format, OutputArgs, fleet,
        json::Json,
        style::{self, paint},
        text::{self, count},
    },
};

const NAMES_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "It reconnects by itself, and says so if events were lost. JSON has one event on each line.

Examples:
  muster watch
  muster watch --cluster prod-1 --state NonCompliant --replay 20 -o json"
)]
pub struct Args {
    /// Start with up to this many recent events
    #[arg(long, default_value = "0", value_name = "N")]
    replay: u32,
    /// Resume after a cursor from the JSON or YAML of an earlier watch
    #[arg(long, conflicts_with = "replay")]
    cursor: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Entry<'a> {
    Missed {
        missed: bool,
    },
    Event {
        #[serde(flatten)]
        event: Json<'a, Event>,
        /// Only on the last event of a batch, since it resumes after all of them.
        cursor: Option<&'a str>,
    },
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let request = WatchRequest {
        filter: Some(args.filter.into()),
        cursor: args.cursor.unwrap_or_default(),
        replay: args.replay,
    };
    let (mut follower, _) = Follower::start(args.hub, global, request).await?;
    output::note("Watching. Ctrl-C stops.");
    while !output::is_closed() {
        match follower.next().await? {
            News::Events(batch) => output::print(render(&batch, args.output.format)?)?,
            News::Lost(error) => output::warning(&format!(
                "lost the hub, trying again: {}",
                output::describe(&error)
            )),
            News::Back(_) => output::note("Watching again."),
        }
    }
    Ok(Exit::Fine)
}

fn render(batch: &WatchResponse, format: Format) -> anyhow::Result<String> {
    let missed = batch.missed.then_some(Entry::Missed { missed: true });
    let events = batch
        .events
        .iter()
        .enumerate()
        .map(|(index, event)| Entry::Event {
            event: Json(event),
            cursor: (index + 1 == batch.events.len()).then_some(&batch.cursor),
        });
    let show = |entry| {
        Ok(match (format, entry) {
            (Format::Json, entry) => serde_json::to_string(&entry)? + "\n",
            (Format::Yaml, entry) => format!("---\n{}", serde_saphyr::to_string(&entry)?),
            (Format::Table, Entry::Event { event, .. }) => describe(event.0),
            (Format::Table, Entry::Missed { .. }) => {
                paint(
                    style::YELLOW,
                    "Some events were lost. `muster status` has the current state.",
                ) + "\n"
            }
        })
    };
    missed.into_iter().chain(events).map(show).collect()
}

fn describe(event: &Event) -> String {
    let what = match &event.change {
        Some(Change::Selection(selection)) => describe_selection(selection),
        Some(Change::Result(result)) if is_progress(result) => return String::new(),
        Some(Change::Result(result)) => describe_result(result),
        Some(Change::Connection(agent)) if agent.connected => paint(style::GREEN, "connected"),
        Some(Change::Connection(_)) => paint(style::YELLOW, "disconnected"),
        Some(Change::Document(outcome)) => text::line(&fleet::outcome(outcome)),
        None => return String::new(),
    };
    let at = time::from_proto(event.time.unwrap_or_default());
    let place = if event.cluster.is_empty() {
        "hub"
    } else {
        &event.cluster
    };
    format!(
        "{}  {}  {what}\n",
        paint(style::DIM, format_args!("{at:.3}")),
        paint(style::BOLD, place)
    )
}

fn describe_selection(selection: &SelectionEvent) -> String {
    let signed = [
        (style::GREEN, '+', &selection.added),
        (style::RED, '-', &selection.removed),
    ];
    let mut parts = signed
        .into_iter()
        .filter(|(_, _, names)| !names.is_empty())
        .map(|(style, sign, names)| {
            paint(
                style,
                text::some(
                    names.iter().map(|name| format!("{sign}{name}")),
                    NAMES_SHOWN,
                ),
            ) + " "
        });
    let size = match selection.unknown.as_str() {
        "" => count(selection.size as usize, "namespace"),
        why => format!("unknown: {why}"),
    };
    format!(
        "selection {}: {}({})",
        text::line(&selection.description),
        parts.join(""),
        text::line(&size)
    )
}

/// A large policy reports its count many times on the way to its first verdict.
fn is_progress(result: &ResultEvent) -> bool {
    let only_compliant = result
        .counts
        .is_some_and(|counts| counts.worst() == State::Compliant);
    only_compliant && result.held == 0 && [result.previous(), result.state()] == [State::Unknown; 2]
}

fn describe_result(result: &ResultEvent) -> String {
    let policy = text::line(&result.policy);
    if result.state() == State::Unspecified {
        return format!("{policy} left the cluster");
    }
    let mut line = format!("{policy} ");
    if ![State::Unspecified, result.state()].contains(&result.previous()) {
        line += &format!("{} -> ", result.previous());
    }
    line += &format!(
        "{} (objects: {})",
        fleet::state(result.state()),
        fleet::counts(result.counts)
    );
    if result.held > 0 {
        line += &paint(
            style::YELLOW,
            format_args!(", {} held", count(result.held as usize, "deletion")),
        );
    }
    if result.state() != State::Compliant {
        line += &format!(
            ": {}",
            text::line(fleet::gist(result.state(), &result.message))
        );
    }
    line
}
