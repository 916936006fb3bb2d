//! One request to an API server, as its audit log or a proxy saw it.

use std::fmt;

use http::Method;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Call {
    /// Empty in a proxy.
    pub user: String,
    /// As RBAC names it: get, list, watch, create, update, patch, delete or deletecollection.
    pub verb: String,
    pub group: String,
    /// The plural, such as `configmaps`. Empty for discovery and other paths.
    pub resource: String,
    pub subresource: String,
    /// Empty for cluster-scoped objects, Namespaces too, and for all namespaces.
    pub namespace: String,
    /// Also set for a create, and for a list or watch of one name.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// The status of the answer. 0 in a proxy.
    pub code: u16,
}

impl Call {
    pub(crate) fn parse(method: &Method, uri: &str, body: &[u8]) -> Self {
        let mut call = Self {
            uri: uri.into(),
            ..Self::default()
        };
        let segments: Vec<_> = uri
            .split('?')
            .next()
            .unwrap_or_default()
            .split('/')
            .collect();
        let (group, rest) = match &segments[..] {
            ["", "api", _, rest @ ..] => ("", rest),
            ["", "apis", group, _, rest @ ..] => (*group, rest),
            ["", "apis", group] => (*group, &[][..]),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let segment = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
        (call.group, call.namespace) = (group.into(), namespace.into());
        (call.resource, call.name, call.subresource) = (segment(0), segment(1), segment(2));
        let collection = rest.len() == 1;
        call.verb = match *method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE if collection => "deletecollection",
            Method::DELETE => "delete",
            _ if matches!(call.param("watch").as_deref(), Some("true" | "1")) => "watch",
            _ if collection => "list",
            _ => "get",
        }
        .into();
        if collection {
            call.name = call
                .selected_name()
                .or_else(|| name_in(body))
                .unwrap_or_default();
        }
        call
    }

    fn selected_name(&self) -> Option<String> {
        Some(
            self.param("fieldSelector")?
                .strip_prefix("metadata.name=")?
                .into(),
        )
    }

    /// A parameter of the query, such as `continue`.
    pub fn param(&self, name: &str) -> Option<String> {
        let (_, query) = self.uri.split_once('?')?;
        let (_, value) = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name)?;
        Some(value.into())
    }

    pub fn is(&self, verb: &str, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    /// A get, list or watch of `resource`.
    pub fn reads(&self, resource: &str) -> bool {
        self.resource == resource && matches!(&*self.verb, "get" | "list" | "watch")
    }

    pub fn is_dry_run(&self) -> bool {
        self.param("dryRun").is_some()
    }

    /// An attempt to change an object, whether or not it succeeded. A dry run or a review is none.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch")
            && !self.is_dry_run()
            && !self.resource.ends_with("reviews")
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }
}

fn name_in(body: &[u8]) -> Option<String> {
    let object: serde_json::Value = serde_json::from_slice(body).ok()?;
    Some(object["metadata"]["name"].as_str()?.into())
}

/// Such as `create configmaps shop/settings`.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            verb,
            resource,
            namespace,
            name,
            uri,
            ..
        } = self;
        match (resource.is_empty(), namespace.is_empty()) {
            (true, _) => write!(f, "{verb} {uri}"),
            (false, true) => write!(f, "{verb} {resource} {name}"),
            (false, false) => write!(f, "{verb} {resource} {namespace}/{name}"),
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dry = if self.is_dry_run() { "dry-run " } else { "" };
        write!(f, "{dry}{self} ({})", self.code)
    }
}
