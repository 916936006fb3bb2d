//! Timestamps on the wire.

use std::borrow::Borrow;

use prost_types::Timestamp;

pub fn to_proto(time: jiff::Timestamp) -> Timestamp {
    Timestamp {
        seconds: time.as_second(),
        nanos: time.subsec_nanosecond(),
    }
    .normalized()
}

/// A time that no calendar has, which only a faulty peer sends, becomes the Unix epoch.
pub fn from_proto(time: impl Borrow<Timestamp>) -> jiff::Timestamp {
    let time = time.borrow();
    jiff::Timestamp::new(time.seconds, time.nanos).unwrap_or_default()
}

pub fn now() -> Timestamp {
    to_proto(jiff::Timestamp::now())
}
