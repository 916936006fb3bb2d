//! Figures as JSON and as a table.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Context;
use comfy_table::Table;
use itertools::Itertools;
use muster_tests::measure::{Figure, Unit};
use serde::{Deserialize, Serialize};

use crate::scenarios::wide::{LARGE, SMALL};
use crate::subjects::{FLOOR, MUSTER, OCM, OCM_LIFTED};

/// Each is a column where both subjects were measured.
const RATIOS: [(&str, &str); 4] = [
    (MUSTER, FLOOR),
    (OCM, MUSTER),
    (OCM_LIFTED, MUSTER),
    (LARGE, SMALL),
];

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub machine: String,
    pub scenarios: BTreeMap<String, Vec<Figure>>,
}

impl Report {
    pub fn new() -> Self {
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        let build = if cfg!(debug_assertions) {
            "DEBUG"
        } else {
            "release"
        };
        let machine = format!(
            "{cores} cores of {}, {build} build",
            model.map_or("an unknown CPU", |(_, name)| name)
        );
        Self {
            machine,
            scenarios: BTreeMap::new(),
        }
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        parse().with_context(|| format!("cannot read figures from {}", path.display()))
    }
}

/// A row for each piece of work, a column for each subject, then ratios.
pub fn table(figures: &[Figure]) -> Table {
    let find = |work: &str, subject: &str| {
        figures
            .iter()
            .find(|it| it.work == work && it.subject == subject)
    };
    let subjects = figures
        .iter()
        .map(|figure| figure.subject.as_str())
        .unique()
        .collect_vec();
    let ratios = RATIOS
        .iter()
        .filter(|(a, b)| subjects.contains(a) && subjects.contains(b))
        .collect_vec();

    let mut table = Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN);
    let names = [""].iter().chain(&subjects).map(ToString::to_string);
    table.set_header(
        names
            .chain(ratios.iter().map(|(a, b)| format!("{a} / {b}")))
            .collect_vec(),
    );
    for work in figures.iter().map(|figure| &figure.work).unique() {
        let values = subjects
            .iter()
            .map(|subject| find(work, subject).map(Figure::to_string));
        let quotients = ratios.iter().map(|(a, b)| {
            let (a, b) = (find(work, a)?, find(work, b)?);
            (a.unit != Unit::Count && b.value > 0.0).then(|| format!("{:.2}x", a.value / b.value))
        });
        let cells = [Some(work.clone())]
            .into_iter()
            .chain(values)
            .chain(quotients);
        table.add_row(cells.map(Option::unwrap_or_default).collect_vec());
    }
    table
}
