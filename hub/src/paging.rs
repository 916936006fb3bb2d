//! Cuts long answers into pages and messages.

use prost::Message;
use tonic::Status;

use crate::limits::PAGE_BYTES;

/// The size that a request asks for, where 0 means `default`.
pub fn page_size(asked: u32, default: usize, most: usize) -> usize {
    match asked {
        0 => default,
        asked => most.min(asked as usize),
    }
}

/// Takes one page. The token, made by `key` from the last row, is empty if no rows are left.
pub fn page<T: Message>(
    rows: impl IntoIterator<Item = T>,
    size: usize,
    key: impl Fn(&T) -> String,
) -> (Vec<T>, String) {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for row in rows {
        bytes += row.encoded_len();
        if let Some(last) = page.last()
            && (page.len() >= size || bytes > PAGE_BYTES)
        {
            let token = key(last);
            return (page, token);
        }
        page.push(row);
    }
    (page, String::new())
}

/// The parts of a page token, which are joined by spaces. `None` asks for the first page.
pub fn token_parts<const N: usize>(token: &str) -> Result<Option<[&str; N]>, Status> {
    if token.is_empty() {
        return Ok(None);
    }
    let parts: Vec<&str> = token.splitn(N, ' ').collect();
    parts.try_into().map(Some).map_err(|_| bad_token())
}

pub fn bad_token() -> Status {
    Status::invalid_argument("the page token is not one that this call gave")
}

/// [`muster_proto::chunks`] all at once, so that a lock on the rows ends before any is sent.
pub fn chunks<T: Message>(rows: impl IntoIterator<Item = T>, limit: usize) -> Vec<Vec<T>> {
    muster_proto::chunks(rows, limit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_with_rows_after_it_has_a_token() {
        let rows = || ["a", "b", "c"].map(String::from);
        assert_eq!(page(rows(), 2, String::clone).1, "b");
        assert_eq!(page(rows(), 3, String::clone).1, "");
    }

    #[test]
    fn large_rows_end_pages_and_messages_early() {
        let rows = || std::iter::repeat_n("x".repeat(400 << 10), 10);
        assert_eq!(page(rows(), 100, |_| String::new()).0.len(), 7);
        assert_eq!(chunks(rows(), 1 << 20).len(), 5);
    }
}
