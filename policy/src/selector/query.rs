//! Label selectors in the API server's query syntax, such as `env=prod,tier in (a,b),!legacy`.

use std::{collections::BTreeSet, fmt, str::FromStr};

use itertools::Itertools;

use super::{Invalid, LabelSelector, Operator, Requirement};

impl FromStr for LabelSelector {
    type Err = Invalid;

    fn from_str(query: &str) -> Result<Self, Invalid> {
        if query.trim().is_empty() {
            return Ok(LabelSelector::default());
        }
        let mut in_list = false;
        let ends_requirement = |c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        };
        let requirements = query
            .split(ends_requirement)
            .map(str::trim)
            .map(parse_requirement);
        requirements
            .collect::<Result<Vec<_>, _>>()
            .and_then(LabelSelector::new)
            .map_err(|why| Invalid(format!("{query:?} is not a valid label selector: {why}")))
    }
}

fn parse_requirement(text: &str) -> Result<Requirement, Invalid> {
    let requirement = |key: &str, operator, values: &[&str]| Requirement {
        key: key.trim().to_owned(),
        operator,
        values: values
            .iter()
            .map(|value| value.trim().to_owned())
            .collect::<BTreeSet<_>>(),
    };
    if let Some((head, list)) = text.split_once('(') {
        let list = list
            .strip_suffix(')')
            .ok_or_else(|| Invalid("a list must end with ')'".into()))?;
        let values = list.split(',').collect_vec();
        return match head.split_whitespace().collect_vec()[..] {
            [key, "in"] => Ok(requirement(key, Operator::In, &values)),
            [key, "notin"] => Ok(requirement(key, Operator::NotIn, &values)),
            _ => Err(Invalid("expected KEY in (...) or KEY notin (...)".into())),
        };
    }
    for (symbol, operator) in [
        ("!=", Operator::NotIn),
        ("==", Operator::In),
        ("=", Operator::In),
    ] {
        if let Some((key, value)) = text.split_once(symbol) {
            return Ok(requirement(key, operator, &[value]));
        }
    }
    Ok(match text.strip_prefix('!') {
        Some(key) => requirement(key, Operator::DoesNotExist, &[]),
        None => requirement(text, Operator::Exists, &[]),
    })
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (key, values) = (&self.key, self.values.iter().format(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => f.write_str(key),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.requirements().format(",").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_selector_print_alike() {
        let selector: LabelSelector = " z , b notin( y, x ),a == 1,!c,d in (2)".parse().unwrap();
        assert_eq!(selector.to_string(), "a=1,b notin (x,y),!c,d=2,z");
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }

    #[test]
    fn malformed_queries_are_refused() {
        for query in [
            "a,",
            ",",
            "a in (b",
            "a on (b)",
            "a b",
            "a=b=c",
            "=b",
            "!a=b",
            "a in (b) c",
        ] {
            assert!(query.parse::<LabelSelector>().is_err(), "{query}");
        }
    }
}
