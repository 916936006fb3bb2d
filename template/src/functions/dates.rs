//! Sprig's date functions, and the methods of Go's times and durations. The local zone is UTC, so
//! that a policy renders alike everywhere.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use super::duration::{SECOND, format_duration, parse_duration};
use super::{Call, Function as F, Outcome, Time};
use crate::error::Fault;
use crate::value::Value;

const HOUR: i64 = 3600 * SECOND;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("now", 0, |c| Ok(now(c).into())),
    F::new("date", 2, |c| date(c, c.str(0)?, 1, "UTC")),
    F::new("dateInZone", 3, |c| date(c, c.str(0)?, 1, c.str(2)?)).also(&["date_in_zone"]),
    F::new("htmlDate", 1, |c| date(c, "2006-01-02", 0, "UTC")),
    F::new("htmlDateInZone", 2, |c| date(c, "2006-01-02", 0, c.str(1)?)),
    F::new("toDate", 2, |c| {
        Ok(Time::parse(c.str(0)?, c.str(1)?).unwrap_or_default().into())
    }),
    F::new("mustToDate", 2, |c| {
        let (layout, text) = (c.str(0)?, c.str(1)?);
        Time::parse(layout, text)
            .map(Value::from)
            .ok_or_else(|| Fault::Data(format!("{text:?} does not fit the layout {layout:?}")))
    }),
    F::new("dateModify", 2, |c| {
        add(c.time(1)?, parse_duration(c.str(0)?).unwrap_or(0))
    })
    .also(&["date_modify"]),
    F::new("mustDateModify", 2, |c| {
        let text = c.str(0)?;
        add(
            c.time(1)?,
            parse_duration(text)
                .ok_or_else(|| Fault::Data(format!("{text:?} is not a duration")))?,
        )
    })
    .also(&["must_date_modify"]),
    F::new("unixEpoch", 1, |c| Ok(unix(c, SECOND)?.to_string().into())),
    F::new("ago", 1, |c| {
        let then = moment(c, 0)?;
        let seconds = (between(&then, &now(c)) as f64 / SECOND as f64).round() as i64;
        Ok(format_duration(seconds.saturating_mul(SECOND)).into())
    }),
    F::new("duration", 1, |c| {
        let seconds = if c.arguments[0].bytes().is_some() {
            c.str(0)?.parse().ok()
        } else {
            c.int(0).ok()
        };
        Ok(format_duration(seconds.unwrap_or(0).saturating_mul(SECOND)).into())
    }),
    F::new("durationRound", 1, round_duration),
];

pub(super) const TIME_METHODS: &[F] = &[
    F::new("Format", 2, |c| format(c, c.time(0)?, c.str(1)?)),
    F::new("String", 1, |c| Ok(c.time(0)?.to_string().into())),
    F::new("UTC", 1, |c| {
        Ok(Time(c.time(0)?.0.with_time_zone(TimeZone::UTC)).into())
    }),
    F::new("Unix", 1, |c| Ok(unix(c, SECOND)?.into())),
    F::new("UnixMilli", 1, |c| Ok(unix(c, 1_000_000)?.into())),
    F::new("UnixMicro", 1, |c| Ok(unix(c, 1_000)?.into())),
    F::new("UnixNano", 1, |c| Ok(unix(c, 1)?.into())),
    F::new("Year", 1, |c| Ok(Value::Int(c.time(0)?.0.year().into()))),
    F::new("Month", 1, |c| Ok(c.time(0)?.format("January").into())),
    F::new("Day", 1, |c| Ok(Value::Int(c.time(0)?.0.day().into()))),
    F::new("YearDay", 1, |c| {
        Ok(Value::Int(c.time(0)?.0.day_of_year().into()))
    }),
    F::new("Weekday", 1, |c| Ok(c.time(0)?.format("Monday").into())),
    F::new("Hour", 1, |c| Ok(Value::Int(c.time(0)?.0.hour().into()))),
    F::new("Minute", 1, |c| {
        Ok(Value::Int(c.time(0)?.0.minute().into()))
    }),
    F::new("Second", 1, |c| {
        Ok(Value::Int(c.time(0)?.0.second().into()))
    }),
    F::new("IsZero", 1, |c| Ok((*c.time(0)? == Time::default()).into())),
    F::new("Before", 2, |c| Ok((c.time(0)? < c.time(1)?).into())),
    F::new("After", 2, |c| Ok((c.time(0)? > c.time(1)?).into())),
    F::new("Equal", 2, |c| Ok((c.time(0)? == c.time(1)?).into())),
    F::new("Sub", 2, |c| {
        Ok(Value::Duration(between(c.time(1)?, c.time(0)?)))
    }),
    F::new("Add", 2, |c| add(c.time(0)?, c.int(1)?)),
    F::new("AddDate", 4, add_date),
];

pub(super) const DURATION_METHODS: &[F] = &[
    F::new("Hours", 1, |c| Ok((c.int(0)? as f64 / HOUR as f64).into())),
    F::new("Minutes", 1, |c| {
        Ok((c.int(0)? as f64 / (60 * SECOND) as f64).into())
    }),
    F::new("Seconds", 1, |c| {
        Ok((c.int(0)? as f64 / SECOND as f64).into())
    }),
    F::new("Milliseconds", 1, |c| Ok((c.int(0)? / 1_000_000).into())),
    F::new("String", 1, |c| Ok(format_duration(c.int(0)?).into())),
];

fn out_of_range(_: jiff::Error) -> Fault {
    Fault::usage("the time is out of range")
}

fn now(call: &Call) -> Time {
    call.env.note_volatile();
    Time(Timestamp::now().to_zoned_datetime(TimeZone::UTC))
}

/// A time, or seconds since 1970. Sprig takes anything else for the present.
fn moment(call: &Call, index: usize) -> Result<Time, Fault> {
    Ok(match &call.arguments[index] {
        Value::Time(time) => Time::clone(time),
        Value::Int(seconds) => Time(
            Timestamp::from_second(*seconds)
                .map_err(out_of_range)?
                .to_zoned_datetime(TimeZone::UTC),
        ),
        _ => now(call),
    })
}

fn date(call: &Call, layout: &str, index: usize, zone: &str) -> Outcome {
    let zone = match zone {
        "UTC" | "Local" | "" => TimeZone::UTC,
        _ => TimeZone::get(zone)
            .map_err(|_| Fault::Data(format!("{zone:?} is not a known time zone")))?,
    };
    format(
        call,
        &Time(moment(call, index)?.0.with_time_zone(zone)),
        layout,
    )
}

fn format(call: &Call, time: &Time, layout: &str) -> Outcome {
    call.budget.elements(layout.len())?;
    Ok(time.format(layout).into())
}

fn unix(call: &Call, unit: i64) -> Result<i64, Fault> {
    Ok(call
        .time(0)?
        .0
        .timestamp()
        .as_nanosecond()
        .div_euclid(unit.into()) as i64)
}

fn between(start: &Time, end: &Time) -> i64 {
    end.0
        .duration_since(&start.0)
        .as_nanos()
        .clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn add(time: &Time, nanoseconds: i64) -> Outcome {
    Ok(Time(
        time.0
            .checked_add(SignedDuration::from_nanos(nanoseconds))
            .map_err(out_of_range)?,
    )
    .into())
}

/// Go lets a day past the month's end spill into the next month.
fn add_date(call: &Call) -> Outcome {
    let (time, years, months, days) = (&call.time(0)?.0, call.int(1)?, call.int(2)?, call.int(3)?);
    let shifted = || {
        let months = Span::new().try_months(years.saturating_mul(12).saturating_add(months))?;
        let days = Span::new().try_days(days.saturating_add(i64::from(time.day()) - 1))?;
        time.first_of_month()?
            .checked_add(months)?
            .checked_add(days)
    };
    Ok(Time(shifted().map_err(out_of_range)?).into())
}

fn round_duration(call: &Call) -> Outcome {
    const UNITS: [(i64, &str); 6] = [
        (365 * 24 * HOUR, "y"),
        (30 * 24 * HOUR, "mo"),
        (24 * HOUR, "d"),
        (HOUR, "h"),
        (60 * SECOND, "m"),
        (SECOND, "s"),
    ];
    let nanoseconds = match &call.arguments[0] {
        Value::Str(_) => parse_duration(call.str(0)?).unwrap_or(0),
        Value::Time(time) => between(time, &now(call)),
        _ => call.int(0).unwrap_or(0),
    }
    .saturating_abs();
    let unit = UNITS.iter().find(|(unit, _)| nanoseconds > *unit);
    Ok(unit
        .map_or_else(
            || "0s".to_owned(),
            |(unit, name)| format!("{}{name}", nanoseconds / unit),
        )
        .into())
}
