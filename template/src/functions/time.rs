//! Go's time layouts, which spell out `Mon Jan 2 15:04:05 MST 2006`, on top of jiff's `strftime`.

use std::fmt;

use jiff::ZonedDateTime;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

#[derive(Clone, PartialEq, PartialOrd)]
pub(crate) struct Time(pub ZonedDateTime);

/// Go's zero time.
impl Default for Time {
    fn default() -> Self {
        Self(jiff::Timestamp::constant(-62_135_596_800, 0).to_zoned_datetime(TimeZone::UTC))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }
}

/// Longer spellings come before their prefixes.
const DIRECTIVES: [(&str, &str); 23] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
];
const OFFSETS: [&str; 5] = ["07:00:00", "070000", "07:00", "0700", "07"];

enum Element<'a> {
    Literal(&'a str),
    Directive(&'static str),
    /// `spelling` is one of `OFFSETS`. With `zulu`, UTC is `Z`.
    Offset {
        spelling: &'static str,
        zulu: bool,
    },
    /// With `trimmed`, trailing zeros are left out.
    Fraction {
        separator: char,
        digits: usize,
        trimmed: bool,
    },
}

fn elements(mut layout: &str) -> impl Iterator<Item = Element<'_>> {
    std::iter::from_fn(move || {
        let (element, length) = element(layout)?;
        layout = &layout[length..];
        Some(element)
    })
}

fn element(layout: &str) -> Option<(Element<'_>, usize)> {
    let first = layout.chars().next()?;
    let (literal, rest) = layout.split_at(first.len_utf8());
    if let ('-' | 'Z', Some(spelling)) = (
        first,
        OFFSETS.iter().find(|spelling| rest.starts_with(*spelling)),
    ) {
        return Some((
            Element::Offset {
                spelling,
                zulu: first == 'Z',
            },
            1 + spelling.len(),
        ));
    }
    if let ('.' | ',', Some(digit @ ('0' | '9'))) = (first, rest.chars().next()) {
        let after = rest.trim_start_matches(digit);
        let digits = rest.len() - after.len();
        if !after.starts_with(|c: char| c.is_ascii_digit()) {
            return Some((
                Element::Fraction {
                    separator: first,
                    digits: digits.min(9),
                    trimmed: digit == '9',
                },
                1 + digits,
            ));
        }
    }
    let directive = DIRECTIVES.iter().find(|(spelling, _)| {
        // `Month` and `Janet` are words, and `_2006` is an underscore and a year.
        layout
            .strip_prefix(spelling)
            .is_some_and(|after| match *spelling {
                "Jan" | "Mon" => !after.starts_with(|c: char| c.is_ascii_lowercase()),
                "_2" => !after.starts_with("006"),
                _ => true,
            })
    });
    Some(directive.map_or(
        (Element::Literal(literal), literal.len()),
        |(spelling, directive)| (Element::Directive(directive), spelling.len()),
    ))
}

impl Time {
    pub fn rfc3339(&self) -> String {
        self.format("2006-01-02T15:04:05.999999999Z07:00")
    }

    pub fn format(&self, layout: &str) -> String {
        let time = BrokenDownTime::from(&self.0);
        let offset = self.0.offset().seconds();
        let part = |element| match element {
            Element::Literal(text) => text.to_owned(),
            Element::Directive("%y") => format!("{:02}", self.0.year().rem_euclid(100)),
            Element::Directive("%Z") if self.0.time_zone().iana_name().is_none() => {
                self.format("-0700")
            }
            Element::Directive(directive) => time.to_string(directive).unwrap_or_default(),
            Element::Offset { zulu: true, .. } if offset == 0 => "Z".to_owned(),
            Element::Offset { spelling, .. } => {
                let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs());
                let colon = if spelling.contains(':') { ":" } else { "" };
                let full = format!(
                    "{sign}{:02}{colon}{:02}{colon}{:02}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60
                );
                full[..=spelling.len()].to_owned()
            }
            Element::Fraction {
                separator,
                digits,
                trimmed,
            } => {
                let full = format!("{separator}{:09}", self.0.subsec_nanosecond());
                let text = &full[..=digits];
                if trimmed {
                    text.trim_end_matches('0').trim_end_matches(separator)
                } else {
                    text
                }
                .to_owned()
            }
        };
        elements(layout).map(part).collect()
    }

    pub fn parse(layout: &str, text: &str) -> Option<Self> {
        if layout.len() > 256 {
            return None;
        }
        let mut format = String::new();
        let mut text = text.to_owned();
        for element in elements(layout) {
            match element {
                Element::Literal(literal) => format += &literal.replace('%', "%%"),
                // Go reads a fraction after the seconds whether or not the layout has one.
                Element::Directive("%S" | "%-S") => format += "%S%.f",
                Element::Fraction { .. } => {}
                // Go knows no abbreviation but the local zone's, and takes the others for UTC.
                Element::Directive("%Z") => {
                    let start = BrokenDownTime::parse_prefix(&format, &text).ok()?.1;
                    let length = text
                        .get(start..)?
                        .bytes()
                        .take_while(u8::is_ascii_uppercase)
                        .count();
                    text.replace_range(start..start + length, "");
                }
                Element::Directive(directive) => format += directive,
                Element::Offset { spelling, zulu } => {
                    let start = BrokenDownTime::parse_prefix(&format, &text).ok()?.1;
                    if zulu && text.get(start..)?.starts_with('Z') {
                        format += "Z";
                    } else {
                        format += match spelling {
                            "07" => "%:::z",
                            _ if spelling.contains(':') => "%:z",
                            _ => "%z",
                        };
                    }
                }
            }
        }
        let parts = BrokenDownTime::parse(&format, &text).ok()?;
        let (year, month, day) = (
            parts.year().unwrap_or(0),
            parts.month().unwrap_or(1),
            parts.day().unwrap_or(1),
        );
        let date = if parts.day_of_year().is_some() {
            parts.to_date()
        } else {
            jiff::civil::Date::new(year, month, day)
        };
        let time = if parts.hour().is_some() {
            parts.to_time().ok()?
        } else {
            Default::default()
        };
        let zone = parts
            .offset()
            .filter(|offset| !offset.is_zero())
            .map_or(TimeZone::UTC, Offset::to_time_zone);
        DateTime::from_parts(date.ok()?, time)
            .to_zoned_datetime(zone)
            .ok()
            .map(Self)
    }
}
