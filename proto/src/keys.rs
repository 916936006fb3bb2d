//! The keys of the items on an agent's stream.

/// A key, taken apart. Each variant holds the id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key<'a> {
    Policy(&'a str),
    Roll(&'a str),
    Waiver(&'a str),
    Release(&'a str),
}

/// The key of a policy's assignment, and of its withdrawal.
pub fn policy(id: &str) -> String {
    format!("policy/{id}")
}

pub fn roll(id: &str) -> String {
    format!("roll/{id}")
}

pub fn waiver(id: &str) -> String {
    format!("waiver/{id}")
}

/// The key of the release that goes with the policy `id`.
pub fn release(id: &str) -> String {
    format!("release/{id}")
}

/// `None` for a kind of item that this version does not know.
pub fn parse(key: &str) -> Option<Key<'_>> {
    match key.split_once('/')? {
        ("policy", id) => Some(Key::Policy(id)),
        ("roll", id) => Some(Key::Roll(id)),
        ("waiver", id) => Some(Key::Waiver(id)),
        ("release", id) => Some(Key::Release(id)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_parse_back_to_their_ids() {
        assert_eq!(parse(&policy("a/b/c")), Some(Key::Policy("a/b/c")));
        assert_eq!(parse(&roll("a/b")), Some(Key::Roll("a/b")));
        assert_eq!(parse(&waiver("a/b")), Some(Key::Waiver("a/b")));
        assert_eq!(parse(&release("a/b")), Some(Key::Release("a/b")));
        assert_eq!(parse("other/a"), None);
    }
}
