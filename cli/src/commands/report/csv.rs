//! A report for a spreadsheet.

use muster_proto::{time, v1::ClusterResult};

use super::Encoder;
use crate::output::{fleet, text};

const HEADER: [&str; 13] = [
    "cluster",
    "policy",
    "state",
    "severity",
    "mode",
    "compliant",
    "non_compliant",
    "pending",
    "unknown",
    "waived",
    "last_verdict",
    "reported",
    "message",
];

pub struct Report;

impl Encoder for Report {
    fn start(&mut self) -> anyhow::Result<String> {
        Ok(HEADER.join(",") + "\n")
    }

    fn results(&mut self, results: Vec<ClusterResult>) -> anyhow::Result<String> {
        // Quoted, so that a spreadsheet that also splits at semicolons keeps a message in one cell.
        let mut writer = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::NonNumeric)
            .from_writer(Vec::new());
        for result in results {
            writer.write_record(record(result).map(|cell| inert(&cell)))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    fn end(&mut self) -> anyhow::Result<String> {
        Ok(String::new())
    }
}

fn record(result: ClusterResult) -> [String; HEADER.len()] {
    let state = result.state().to_string();
    let counts = result
        .report
        .as_ref()
        .filter(|_| result.current)
        .and_then(|report| report.counts);
    let [compliant, non_compliant, pending, unknown, waived] =
        counts.map_or_else(Default::default, |of| {
            [
                of.compliant,
                of.non_compliant,
                of.pending,
                of.unknown,
                of.waived,
            ]
            .map(|number| number.to_string())
        });
    [
        result.cluster,
        result.policy,
        state,
        result.severity,
        fleet::mode(result.enforced).into(),
        compliant,
        non_compliant,
        pending,
        unknown,
        waived,
        result
            .report
            .map(|report| report.state().to_string())
            .unwrap_or_default(),
        result
            .reported
            .map(|at| format!("{:.0}", time::from_proto(at)))
            .unwrap_or_default(),
        result.message,
    ]
}

/// An apostrophe keeps a spreadsheet from running the cell as a formula.
fn inert(cell: &str) -> String {
    let cell = text::line(cell);
    let formula = cell
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula() {
        assert_eq!(inert("=1+1"), "'=1+1");
        assert_eq!(inert("\t@SUM(A1)"), "' @SUM(A1)");
        assert_eq!(inert("\r=1"), "\\r=1");
        assert_eq!(inert("a=b"), "a=b");
    }
}
