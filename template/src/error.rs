use std::fmt;

use crate::HostError;
use crate::limits::Limit;

/// Why a template could not be parsed or rendered. It never holds a value from a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    place: Option<Place>,
    message: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The path of the field, or empty for a template that is one text.
    pub field: String,
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Failed,
    Yaml,
    Unknown,
    Limit,
    Skipped,
}

/// A template may put a whole document into `fail`; a status has no room for it.
const MESSAGE_CHARS: usize = 1024;

impl Error {
    pub(crate) fn new(fault: impl Into<Fault>, place: Option<Place>) -> Self {
        let (kind, message) = match fault.into() {
            Fault::Usage(message) | Fault::Data(message) => (Kind::Failed, message),
            Fault::Yaml(message) => (Kind::Yaml, message),
            Fault::Unknown(message) => (Kind::Unknown, message),
            Fault::Limit(limit) => (Kind::Limit, limit.to_string()),
            Fault::Skip => (Kind::Skipped, "the object is skipped".to_owned()),
        };
        let message = message.chars().take(MESSAGE_CHARS).collect();
        Self {
            place,
            message,
            kind,
        }
    }

    /// The template needs an object that cannot be seen yet. That is no verdict on the template.
    pub fn is_unknown(&self) -> bool {
        self.kind == Kind::Unknown
    }

    /// A raw template ran, but its output is no YAML list.
    pub fn is_yaml(&self) -> bool {
        self.kind == Kind::Yaml
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place {
            field,
            line,
            column,
        }) = &self.place
        {
            if !field.is_empty() {
                write!(f, "{field}, ")?;
            }
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error that has no place yet.
#[derive(Debug)]
pub(crate) enum Fault {
    /// Speaks only of names and types, so it is always safe to show.
    Usage(String),
    /// May quote an argument.
    Data(String),
    Yaml(String),
    Unknown(String),
    Limit(Limit),
    Skip,
}

impl Fault {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn data(message: impl fmt::Display) -> Self {
        Self::Data(message.to_string())
    }

    pub fn reading(reference: &str, error: HostError) -> Self {
        match error {
            HostError::Unknown(why) => Self::Unknown(format!("cannot see {reference}: {why}")),
            HostError::Refused(why) => Self::Data(format!("cannot read {reference}: {why}")),
        }
    }

    /// Names the function that failed, and drops whatever might quote a secret argument.
    pub fn in_function(self, name: &str, secret_arguments: bool) -> Self {
        const HIDDEN: &str = "the details are hidden because an argument came from a Secret";
        match self {
            Self::Data(_) if secret_arguments => Self::Usage(format!("{name} failed; {HIDDEN}")),
            Self::Unknown(_) if secret_arguments => {
                Self::Unknown(format!("{name} cannot see an object; {HIDDEN}"))
            }
            Self::Usage(message) | Self::Data(message) => Self::Usage(format!("{name}: {message}")),
            Self::Unknown(message) => Self::Unknown(format!("{name}: {message}")),
            other => other,
        }
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}
