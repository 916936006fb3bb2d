//! The README's chart: median reaction to a new namespace, by cluster size and subject.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, ensure};
use muster_tests::measure::Figure;

use crate::report::Report;
use crate::scenarios::namespaces::{MEDIAN_REACTION, NAMESPACES};
use crate::subjects::{FLOOR, MUSTER, OCM, OCM_LIFTED};

const BARS: [(&str, &str, &str); 4] = [
    (FLOOR, "bare watch loop", "#8c959f"),
    (MUSTER, "muster", "#0969da"),
    (OCM_LIFTED, "OCM, throttles lifted", "#e0a458"),
    (OCM, "OCM, defaults", "#bc4c00"),
];
const TICKS: [&str; 5] = ["1 ms", "10 ms", "100 ms", "1 s", "10 s"];
const LEFT: f64 = 180.0;
const DECADE: f64 = 125.0;
const TOP: u32 = 64;
const ROW: u32 = 20;

fn width(milliseconds: f64) -> f64 {
    milliseconds.max(1.0).log10() * DECADE
}

pub fn draw(reports: &[Report]) -> Result<String> {
    let mut groups = BTreeMap::<u64, Vec<&Figure>>::new();
    for figures in reports.iter().flat_map(|report| report.scenarios.values()) {
        if let Some(size) = figures.iter().find(|figure| figure.work == NAMESPACES) {
            let medians = figures
                .iter()
                .filter(|figure| figure.work == MEDIAN_REACTION);
            groups.entry(size.value as u64).or_default().extend(medians);
        }
    }
    groups.retain(|_, medians| !medians.is_empty());
    ensure!(
        !groups.is_empty(),
        "there are no reaction times: run the small, usual or large scenario"
    );

    let (mut bars, mut y) = (String::new(), TOP);
    for (size, figures) in groups {
        y += ROW;
        writeln!(
            bars,
            r#"<text x="16" y="{y}" font-weight="600">Among {size} namespaces</text>"#
        )?;
        for (subject, label, colour) in BARS {
            if let Some(figure) = figures.iter().find(|figure| figure.subject == subject) {
                y += ROW;
                let (length, top) = (width(figure.value), y - 12);
                writeln!(
                    bars,
                    r#"<text x="{}" y="{y}" text-anchor="end">{label}</text>"#,
                    LEFT - 8.0
                )?;
                writeln!(
                    bars,
                    r#"<rect x="{LEFT}" y="{top}" width="{length:.1}" height="15" fill="{colour}"/>"#
                )?;
                writeln!(
                    bars,
                    r#"<text x="{:.1}" y="{y}">{figure}</text>"#,
                    LEFT + length + 6.0
                )?;
            }
        }
        y += ROW / 2;
    }

    let (height, machine) = (
        y + 2 * ROW,
        reports[0]
            .machine
            .replace('&', "&amp;")
            .replace('<', "&lt;"),
    );
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {height}" width="800" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="800" height="{height}" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="600">From creating a namespace to seeing its five objects</text>
<text x="16" y="48" fill="#59636e">Median, log scale; shorter is better. {machine}.</text>
"##
    );
    for (decade, label) in (0..).zip(TICKS) {
        let x = LEFT + f64::from(decade) * DECADE;
        writeln!(
            svg,
            r##"<path d="M{x} {}V{y}" stroke="#d8dee4"/>"##,
            TOP + ROW + 4
        )?;
        writeln!(
            svg,
            r##"<text x="{x}" y="{}" text-anchor="middle" fill="#59636e">{label}</text>"##,
            y + ROW
        )?;
    }
    Ok(svg + &bars + "</svg>\n")
}
