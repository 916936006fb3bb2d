//! Cuts what travels on an agent's stream into small messages.

use std::iter;

use prost::Message;

use crate::v1::Report;

/// Where an update or a report starts a new message. For as long as a stream lives, the hub keeps
/// buffers of up to four times its largest message.
pub const PART_BYTES: usize = 4 << 10;

/// Groups rows into parts of at most [`PART_BYTES`], or of one row, as the parts are asked for.
pub fn parts<T: Message>(rows: impl IntoIterator<Item = T>) -> impl Iterator<Item = Vec<T>> {
    chunks(rows, PART_BYTES)
}

/// Groups rows into messages of at most `limit` bytes, or of one row. No rows give no messages.
pub fn chunks<T: Message>(
    rows: impl IntoIterator<Item = T>,
    limit: usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut rows = rows.into_iter().peekable();
    iter::from_fn(move || {
        let first = rows.next()?;
        let mut bytes = first.encoded_len();
        let more = iter::from_fn(|| {
            rows.next_if(|row| {
                bytes += row.encoded_len();
                bytes <= limit
            })
        });
        Some(iter::once(first).chain(more).collect())
    })
}

impl Report {
    /// Spreads the results over small reports. The last has the rolls, facts and revision.
    pub fn into_parts(self) -> Vec<Self> {
        let mut results = parts(self.policies);
        let mut reports = vec![Self {
            selections: self.selections,
            dropped: self.dropped,
            policies: results.next().unwrap_or_default(),
            ..Self::default()
        }];
        reports.extend(results.map(|policies| Self {
            policies,
            ..Self::default()
        }));
        let last = reports.last_mut().expect("there is a first");
        (last.rolls, last.facts, last.revision) = (self.rolls, self.facts, self.revision);
        reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_every_row_and_a_large_one_travels_alone() {
        let rows = [1500, 1500, 1500, 9000, 10, 10].map(|size| "x".repeat(size));
        let parts: Vec<_> = parts(rows.clone()).collect();
        assert_eq!(parts.iter().map(Vec::len).collect::<Vec<_>>(), [2, 1, 1, 2]);
        assert_eq!(parts.concat(), rows);
    }
}
