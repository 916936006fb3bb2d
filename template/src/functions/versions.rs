//! Sprig's semantic versions. Ordering is the semver crate's; the loose spelling of versions and
//! the meaning of constraints differ from Cargo's, so they are here.

use std::cmp::Ordering;
use std::fmt;

use semver::{BuildMetadata, Prerelease};

use super::{Call, Function as F, Outcome};
use crate::error::Fault;

const TEXT_BYTES: usize = 512;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("semver", 1, |c| Ok(Version::parse(c.str(0)?)?.into())),
    F::new("semverCompare", 2, |c| {
        Ok(satisfies(&Version::parse(c.str(1)?)?.parsed, c.str(0)?)?.into())
    }),
];

pub(super) const METHODS: &[F] = &[
    F::new("Major", 1, |c| {
        Ok((c.version(0)?.parsed.major as i64).into())
    }),
    F::new("Minor", 1, |c| {
        Ok((c.version(0)?.parsed.minor as i64).into())
    }),
    F::new("Patch", 1, |c| {
        Ok((c.version(0)?.parsed.patch as i64).into())
    }),
    F::new("Prerelease", 1, |c| {
        Ok(c.version(0)?.parsed.pre.as_str().into())
    }),
    F::new("Metadata", 1, |c| {
        Ok(c.version(0)?.parsed.build.as_str().into())
    }),
    F::new("Original", 1, |c| {
        Ok(c.version(0)?.original.as_str().into())
    }),
    F::new("String", 1, |c| Ok(c.version(0)?.to_string().into())),
    F::new("Compare", 2, |c| Ok((compare(c)? as i64).into())),
    F::new("Equal", 2, |c| Ok(compare(c)?.is_eq().into())),
    F::new("LessThan", 2, |c| Ok(compare(c)?.is_lt().into())),
    F::new("LessThanEqual", 2, |c| Ok(compare(c)?.is_le().into())),
    F::new("GreaterThan", 2, |c| Ok(compare(c)?.is_gt().into())),
    F::new("GreaterThanEqual", 2, |c| Ok(compare(c)?.is_ge().into())),
    F::new("IncMajor", 1, |c| next(c, |v| (v.major + 1, 0, 0))),
    F::new("IncMinor", 1, |c| next(c, |v| (v.major, v.minor + 1, 0))),
    F::new("IncPatch", 1, |c| {
        next(c, |v| {
            (v.major, v.minor, v.patch + u64::from(v.pre.is_empty()))
        })
    }),
];

#[derive(PartialEq)]
pub(crate) struct Version {
    parsed: semver::Version,
    original: String,
}

impl Version {
    fn parse(text: &str) -> Result<Self, Fault> {
        match Partial::parse(text) {
            Some(Partial {
                version,
                wildcard: false,
                ..
            }) => Ok(Self {
                parsed: version,
                original: text.to_owned(),
            }),
            _ => Err(Fault::Data(format!("{text:?} is not a semantic version"))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parsed.fmt(f)
    }
}

fn compare(call: &Call) -> Result<Ordering, Fault> {
    Ok(call
        .version(0)?
        .parsed
        .cmp_precedence(&call.version(1)?.parsed))
}

fn next(call: &Call, step: fn(&semver::Version) -> (u64, u64, u64)) -> Outcome {
    let (major, minor, patch) = step(&call.version(0)?.parsed);
    let parsed = semver::Version::new(major, minor, patch);
    Ok(Version {
        original: parsed.to_string(),
        parsed,
    }
    .into())
}

/// A version whose later numbers may be left out or be `x`. They count as 0.
struct Partial {
    version: semver::Version,
    /// How many numbers are given.
    given: usize,
    wildcard: bool,
}

impl Partial {
    fn parse(text: &str) -> Option<Self> {
        if text.len() > TEXT_BYTES || text.ends_with(['-', '+']) {
            return None;
        }
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (text, pre) = text.split_once('-').unwrap_or((text, ""));
        let (mut numbers, mut given, mut wildcard) = ([0; 3], 0, false);
        for (index, part) in text.split('.').enumerate() {
            let number = numbers.get_mut(index)?;
            wildcard |= matches!(part, "x" | "X" | "*");
            if !wildcard {
                *number = part.parse::<i64>().ok()?.unsigned_abs();
                given += 1;
            }
        }
        let [major, minor, patch] = numbers;
        let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
        Some(Self {
            version: semver::Version {
                major,
                minor,
                patch,
                pre,
                build,
            },
            given,
            wildcard,
        })
    }

    fn admits(&self, operator: &str, version: &semver::Version) -> Option<bool> {
        let numbers = |version: &semver::Version| [version.major, version.minor, version.patch];
        let bound = numbers(&self.version);
        let leading = |count: usize| numbers(version)[..count].cmp(&bound[..count]);
        let exact = version.cmp_precedence(&self.version);
        // `1.2` stands for every 1.2.x.
        let loose = if self.given == 3 {
            exact
        } else {
            leading(self.given)
        };
        Some(match operator {
            "" | "=" => exact.is_ge() && loose.is_eq(),
            "!=" => loose.is_ne(),
            ">" if self.given == 0 => exact.is_gt(),
            ">" => loose.is_gt(),
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            "<=" | "=<" => loose.is_le(),
            "~" | "~>" => {
                exact.is_ge()
                    && (leading(self.given.min(2)).is_eq() || (self.given == 3 && bound == [0; 3]))
            }
            "^" => {
                let significant = bound
                    .iter()
                    .position(|number| *number > 0)
                    .map_or(3, |index| index + 1);
                exact.is_ge() && leading(significant.min(self.given)).is_eq()
            }
            _ => return None,
        })
    }
}

fn satisfies(version: &semver::Version, constraint: &str) -> Result<bool, Fault> {
    let alternatives = constraint
        .split("||")
        .map(|all| satisfies_all(version, all));
    let verdicts: Option<Vec<bool>> = alternatives
        .filter(|_| constraint.len() <= TEXT_BYTES)
        .collect();
    match verdicts {
        Some(verdicts) if !verdicts.is_empty() => Ok(verdicts.contains(&true)),
        _ => Err(Fault::Data(format!(
            "{constraint:?} is not a version constraint"
        ))),
    }
}

/// A pre-release passes only if one of the bounds is a pre-release too.
fn satisfies_all(version: &semver::Version, constraints: &str) -> Option<bool> {
    let mut words = constraints
        .split([',', ' ', '\t'])
        .filter(|word| !word.is_empty())
        .peekable();
    let mut bounds = Vec::new();
    while let Some(word) = words.next() {
        let text = word.trim_start_matches(|c| "=!<>~^".contains(c));
        let operator = &word[..word.len() - text.len()];
        let bound = Partial::parse(if text.is_empty() { words.next()? } else { text })?;
        if operator.is_empty() && words.next_if_eq(&"-").is_some() {
            bounds.extend([(">=", bound), ("<=", Partial::parse(words.next()?)?)]);
        } else {
            bounds.push((operator, bound));
        }
    }
    let mut passes = version.pre.is_empty()
        || bounds
            .iter()
            .any(|(_, bound)| !bound.version.pre.is_empty());
    for (operator, bound) in &bounds {
        passes &= bound.admits(operator, version)?;
    }
    (!bounds.is_empty()).then_some(passes)
}
