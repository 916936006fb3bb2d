//! A report for a CI system: a suite for each cluster, and a case for each policy.

use std::{io, mem};

use itertools::Itertools;
use muster_proto::v1::{ClusterResult, Counts, State};
use quick_xml::{Writer, events::BytesText};

use super::Encoder;
use crate::output::{fleet, text};

#[derive(Default)]
pub struct Report {
    /// One cluster's results, since a suite starts with its totals.
    suite: Vec<ClusterResult>,
}

impl Encoder for Report {
    fn start(&mut self) -> anyhow::Result<String> {
        Ok("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"muster\">\n".into())
    }

    fn results(&mut self, results: Vec<ClusterResult>) -> anyhow::Result<String> {
        let mut xml = String::new();
        for result in results {
            if self
                .suite
                .last()
                .is_some_and(|last| last.cluster != result.cluster)
            {
                xml += &suite(&mem::take(&mut self.suite))?;
            }
            self.suite.push(result);
        }
        Ok(xml)
    }

    fn end(&mut self) -> anyhow::Result<String> {
        Ok(suite(&self.suite)? + "</testsuites>\n")
    }
}

fn suite(results: &[ClusterResult]) -> anyhow::Result<String> {
    let Some(first) = results.first() else {
        return Ok(String::new());
    };
    let counts: Counts = results.iter().map(ClusterResult::state).collect();
    let attributes = [
        ("name", clean(&first.cluster)),
        ("tests", counts.total().to_string()),
        (
            "failures",
            (counts.non_compliant + counts.pending).to_string(),
        ),
        ("errors", counts.unknown.to_string()),
        ("skipped", counts.waived.to_string()),
    ];
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.create_element("testsuite")
        .with_attributes(
            attributes
                .iter()
                .map(|(name, value)| (*name, value.as_str())),
        )
        .write_inner_content(|xml| {
            results
                .iter()
                .try_for_each(|result| write_case(xml, result))
        })?;
    Ok(String::from_utf8(xml.into_inner())? + "\n")
}

fn write_case(xml: &mut Writer<Vec<u8>>, result: &ClusterResult) -> io::Result<()> {
    let case = xml.create_element("testcase").with_attributes([
        ("classname", &*clean(&result.cluster)),
        ("name", &*clean(&result.policy)),
    ]);
    let element = match result.state() {
        State::Compliant => return case.write_empty().map(drop),
        State::NonCompliant | State::Pending => "failure",
        State::Unknown | State::Unspecified => "error",
        State::Waived => "skipped",
    };
    let violations = result
        .report
        .iter()
        .filter(|_| result.current)
        .flat_map(|report| &report.violations);
    let body = violations
        .map(|one| {
            clean(&format!(
                "{}: {}",
                fleet::object(one.object.as_ref()),
                one.message
            ))
        })
        .join("\n");
    case.write_inner_content(|xml| {
        xml.create_element(element)
            .with_attributes([
                ("type", result.state().name()),
                ("message", &*clean(&result.message)),
            ])
            .write_text_content(BytesText::new(&body))
            .map(drop)
    })
    .map(drop)
}

/// XML has no way to hold control characters, nor these two.
fn clean(words: &str) -> String {
    text::line(words).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_become_markup() {
        let message = "\"/><x>&\u{0}".into();
        let result = ClusterResult {
            state: State::Unknown.into(),
            message,
            ..Default::default()
        };
        let xml = suite(&[result]).unwrap();
        assert!(
            xml.contains(r#"message="&quot;/&gt;&lt;x&gt;&amp;\u{0}""#),
            "{xml}"
        );
    }
}
