use super::*;
use crate::engine::testing::object;

fn secrets(count: usize) -> BTreeSet<ObjectId> {
    (0..count)
        .map(|n| object("Secret", &format!("n{n}"), "pull"))
        .collect()
}

fn judge(guard: &mut Guard, count: usize, owned: u32) -> Ruling {
    guard.judge(&"p".into(), &secrets(count), owned, Vec::new())
}

fn fresh() -> Guard {
    Guard::open(GuardLimits::default(), None)
}

#[test]
fn both_limits_must_be_passed() {
    for (count, owned, held) in [(20, 20, false), (21, 84, false), (21, 83, true)] {
        assert_eq!(!judge(&mut fresh(), count, owned).reasons.is_empty(), held);
    }
}

#[test]
fn a_trickle_is_stopped_at_the_limit() {
    let mut guard = fresh();
    let deleted = (0..100).take_while(|gone| {
        let is_free = judge(&mut guard, 1, 100 - gone).reasons.is_empty();
        guard.let_through(&"p".into(), 1);
        is_free
    });
    assert_eq!(deleted.count(), 25);
}

#[test]
fn one_claim_is_enough() {
    let doomed = [object("PersistentVolumeClaim", "shop", "data")].into();
    let reasons = fresh().reasons("p", &doomed, 1000);
    assert_eq!(reasons, ["it includes PersistentVolumeClaim shop/data"]);
}

#[test]
fn half_an_undo_frees_nothing_and_an_old_digest_does_not_come_back() {
    let mut guard = fresh();
    let first = judge(&mut guard, 100, 100);
    assert_eq!(judge(&mut guard, 1, 100).reasons, first.reasons);
    guard.forget(&"p".into());
    assert_ne!(judge(&mut guard, 100, 100).digest, first.digest);
}

#[test]
fn a_stored_hold_opens_and_a_corrupt_file_holds_everything() {
    let folder = tempfile::tempdir().unwrap();
    let reasons_with = |text: &str| {
        std::fs::write(folder.path().join(FILE), text).unwrap();
        let mut guard = Guard::open(GuardLimits::default(), Some(folder.path().into()));
        judge(&mut guard, 1, 100).reasons
    };
    let format_1 = r#"{"version":1,"policies":{"p":{"recent":[["2027-01-01T00:00:00Z",3]],"suspicion":null,"reasons":["too many"],"salt":7}}}"#;
    assert_eq!(reasons_with(format_1), ["too many"]);
    assert_eq!(reasons_with("{"), ["the guard's own state was unreadable"]);
}
