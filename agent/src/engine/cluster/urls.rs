//! The paths and queries of requests to an API server.

use muster_policy::eval::Resource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{cache::Filter, object::Spot};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b':')
    .remove(b'_');

pub fn path(resource: &Resource, spot: &Spot) -> String {
    let root = if resource.group.is_empty() {
        "api"
    } else {
        "apis"
    };
    let mut path = format!("/{root}/{}", resource.api_version());
    let mut push = |segment: &str| {
        path.push('/');
        path.extend(utf8_percent_encode(segment, SEGMENT));
    };
    if !spot.namespace.is_empty() {
        push("namespaces");
        push(&spot.namespace);
    }
    push(&resource.plural);
    if !spot.name.is_empty() {
        push(&spot.name);
    }
    path
}

pub fn query(resource: &Resource, filter: &Filter, extra: &[(&str, &str)]) -> String {
    let fields = match &*filter.spot.name {
        "" => String::new(),
        name => {
            let escaped = name.replace('\\', r"\\").replace(',', r"\,");
            format!("metadata.name={}", escaped.replace('=', r"\="))
        }
    };
    let labels = filter.labels.to_string();
    let selectors = [("fieldSelector", &*fields), ("labelSelector", &*labels)];
    let pairs = selectors.iter().chain(extra).filter(|(_, v)| !v.is_empty());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    let collection = Spot::new(filter.spot.namespace.clone(), "");
    format!("{}?{query}", path(resource, &collection))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::resource;

    #[test]
    fn a_name_stays_one_path_segment_and_one_selector_term() {
        let secrets = resource("Secret");
        let spot = Spot::new("shop", "../a?b,c=d");
        assert_eq!(
            path(&secrets, &spot),
            "/api/v1/namespaces/shop/secrets/..%2Fa%3Fb%2Cc%3Dd"
        );
        assert_eq!(
            query(&secrets, &Filter::at(spot), &[]),
            "/api/v1/namespaces/shop/secrets?fieldSelector=metadata.name%3D..%2Fa%3Fb%5C%2Cc%5C%3Dd"
        );
    }
}
