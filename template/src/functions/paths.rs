//! Sprig's functions for slash-separated paths and URLs.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::value::{Map, MapKind, Value};

pub(super) const FUNCTIONS: &[F] = &[
    F::new("base", 1, |c| Ok(base(c.str(0)?).into())).also(&["osBase"]),
    F::new("dir", 1, |c| {
        let path = c.str(0)?;
        Ok(clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
    })
    .also(&["osDir"]),
    F::new("clean", 1, |c| Ok(clean(c.str(0)?).into())).also(&["osClean"]),
    F::new("ext", 1, |c| {
        let name = c.str(0)?.rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    })
    .also(&["osExt"]),
    F::new("isAbs", 1, |c| Ok(c.str(0)?.starts_with('/').into())).also(&["osIsAbs"]),
    F::new("urlParse", 1, parse_url),
    F::new("urlJoin", 1, join_url),
];

fn base(path: &str) -> &str {
    let fallback = if path.is_empty() { "." } else { "/" };
    path.rsplit('/')
        .find(|name| !name.is_empty())
        .unwrap_or(fallback)
}

fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if rooted || names.last().is_some_and(|last| *last != "..") => _ = names.pop(),
            _ => names.push(name),
        }
    }
    match names.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}

const QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const PATH: &AsciiSet = &QUERY
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');
const FRAGMENT: &AsciiSet = &PATH
    .remove(b'?')
    .remove(b'!')
    .remove(b'(')
    .remove(b')')
    .remove(b'*');

pub(super) fn query_escape(text: &str) -> String {
    utf8_percent_encode(text, QUERY)
        .to_string()
        .replace("%20", "+")
}

/// Splits a URL without normalising it, which a browser's URL parser would do.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^ (?: (?<scheme>[A-Za-z][A-Za-z0-9+.-]*) : )?
        (?: // (?: (?<userinfo>[^/?\#]*) @ )?
            (?<host> (?: \[ (?<address>[^\]]*) \] | (?<name>[^/?\#:\ ]*) ) (?: :[0-9]* )? ) )?
        (?<path>[^?\#]*) (?: \? (?<query>[^\#]*) )? (?: \# (?<fragment>.*) )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

fn parse_url(call: &Call) -> Outcome {
    let invalid = || Fault::usage("the value is not a valid URL");
    let url = call.str(0)?;
    call.budget.elements(url.len() + 32)?;
    let parts = URL
        .captures(url)
        .filter(|_| !url.contains(char::is_control))
        .ok_or_else(invalid)?;
    let part = |name| parts.name(name).map_or("", |part| part.as_str());
    let decode = |text| Value::from_bytes(&percent_decode_str(text).collect::<Vec<u8>>());
    let (path, opaque) = match part("path") {
        path if path.is_empty() || path.starts_with('/') => (path, ""),
        _ if parts.name("host").is_some() => return Err(invalid()),
        path if part("scheme").is_empty() => match path.split('/').next() {
            Some(first) if first.contains(':') => return Err(invalid()),
            _ => (path, ""),
        },
        opaque => ("", opaque),
    };
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if ![path, part("fragment")]
        .iter()
        .all(|text| text.split('%').skip(1).all(is_escape))
    {
        return Err(invalid());
    }
    let fields = [
        ("scheme", part("scheme").to_lowercase().into()),
        ("userinfo", part("userinfo").into()),
        ("host", part("host").into()),
        ("hostname", [part("address"), part("name")].concat().into()),
        ("path", decode(path)),
        ("opaque", opaque.into()),
        ("query", part("query").into()),
        ("fragment", decode(part("fragment"))),
    ];
    Ok(Map::of(MapKind::Any, fields).into())
}

fn join_url(call: &Call) -> Outcome {
    let map = call.map(0)?;
    let part = |name: &str| match map.get(name) {
        None => Ok(String::new()),
        Some(Value::Str(text)) => Ok(text.to_string()),
        Some(_) => Err(Fault::Usage(format!("{name} must be a string"))),
    };
    let marked = |before: &str, text: String, after: &str| {
        if text.is_empty() {
            text
        } else {
            format!("{before}{text}{after}")
        }
    };
    let mut url = marked("", part("scheme")?, ":");
    let authority = marked("", part("userinfo")?, "@") + &part("host")?;
    let (path, opaque) = (part("path")?, part("opaque")?);
    if opaque.is_empty() {
        if !authority.is_empty() || !(url.is_empty() || path.is_empty()) {
            url.extend(["//", &authority]);
        }
        if !authority.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url.push('/');
        }
        url.extend(utf8_percent_encode(&path, PATH));
    }
    let fragment = utf8_percent_encode(&part("fragment")?, FRAGMENT).to_string();
    Ok((url + &opaque + &marked("?", part("query")?, "") + &marked("#", fragment, "")).into())
}
