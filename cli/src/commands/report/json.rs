//! A report as one JSON object, with a result on each line.

use jiff::Timestamp;
use muster_proto::v1::{ClusterResult, Counts};
use serde_json::json;

use super::Encoder;
use crate::output::json::Json;

#[derive(Default)]
pub struct Report {
    totals: Counts,
}

impl Encoder for Report {
    fn start(&mut self) -> anyhow::Result<String> {
        Ok(format!(
            r#"{{"version":1,"generated":{},"results":["#,
            json!(Timestamp::now())
        ))
    }

    fn results(&mut self, results: Vec<ClusterResult>) -> anyhow::Result<String> {
        let mut lines = String::new();
        for result in &results {
            lines += if self.totals.total() == 0 {
                "\n"
            } else {
                ",\n"
            };
            lines += &serde_json::to_string(&Json(result))?;
            self.totals.add(result.state());
        }
        Ok(lines)
    }

    fn end(&mut self) -> anyhow::Result<String> {
        Ok(format!(
            "\n],\"totals\":{}}}\n",
            serde_json::to_string(&Json(&self.totals))?
        ))
    }
}
