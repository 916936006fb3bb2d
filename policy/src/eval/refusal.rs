//! The API server's refusals, and how much of them can be repeated.

use itertools::Itertools;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiError {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

/// Parts of the server's messages that say what is wrong and hold nothing of the object.
const HARMLESS: [&str; 7] = [
    "illegal base64 data",
    "cannot unmarshal",
    "unknown field",
    "field is immutable",
    "exceeded quota",
    "denied the request",
    "denied request",
];

impl ApiError {
    /// Whether authorization refused the request, and not admission.
    pub fn is_missing_right(&self) -> bool {
        self.code == 403
            && self.message.contains(" cannot ")
            && self.message.contains(" resource \"")
    }

    pub(super) fn is_invalid(&self) -> bool {
        self.code == 422
    }

    /// Validation and admission quote the object in any form they like, so for a sensitive one
    /// the message is rebuilt from parts that cannot hold a value.
    pub(super) fn describe(&self, sensitive: bool) -> String {
        if !sensitive {
            return self.message.clone();
        }
        let fields = self.causes.iter().map(|cause| cause.field.as_str());
        let fields = fields.filter(|field| !field.is_empty() && !field.contains([' ', '"']));
        let hints = HARMLESS
            .into_iter()
            .filter(|hint| self.message.contains(hint));
        let facts: String = fields
            .chain(hints)
            .unique()
            .flat_map(|fact| [", ", fact])
            .collect();
        let by = self
            .refuser()
            .map(|name| format!(" by {name}"))
            .unwrap_or_default();
        format!(
            "refused{by} with status {}{facts}; the server's message is hidden because it may quote a secret",
            self.code
        )
    }

    /// The admission webhook or policy that the server itself names.
    pub(super) fn refuser(&self) -> Option<&str> {
        let starts = [
            ("admission webhook \"", '"'),
            ("ValidatingAdmissionPolicy '", '\''),
        ];
        let (start, prefix, quote) = starts
            .into_iter()
            .filter_map(|(prefix, quote)| Some((self.message.find(prefix)?, prefix, quote)))
            .min()?;
        let name = self.message[start + prefix.len()..].find(quote)?;
        Some(&self.message[start..=start + prefix.len() + name])
    }
}
