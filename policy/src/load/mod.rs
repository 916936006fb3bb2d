//! Reads files of Kubernetes objects the way kubectl does, with errors that give the file and line.

mod lines;
mod scalar;
mod yaml;

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    sync::Arc,
};

use serde::Serialize;
use serde_json::Value;

use crate::document::{self, Document, DocumentId};

pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Scalars, lists and maps in one file, counting those that aliases repeat.
pub const MAX_VALUES: usize = 2_000_000;
/// The text that anchors and aliases repeat in one file.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;
pub const MAX_DEPTH: usize = 100;
/// Documents that are applied together.
pub const MAX_BATCH: usize = 20_000;

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub origin: Origin,
}

/// An object's place in its file.
#[derive(Clone, Debug)]
pub struct Origin {
    file: Arc<File>,
    /// Where its YAML or JSON document starts.
    line: usize,
    /// The path to it from there, if it is an item of a List.
    item: String,
}

#[derive(Debug)]
struct File {
    name: String,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct LoadError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl Origin {
    /// Gives an error in the object the line of its field. That reads the file again.
    pub fn locate(&self, error: document::Error) -> LoadError {
        let path = match self.item.as_str() {
            "" => error.path.clone(),
            item => error.clone().within(item).path,
        };
        self.file.error(
            lines::find(&self.file.text, self.line, &path),
            error.to_string(),
        )
    }
}

impl File {
    fn error(&self, line: usize, mut message: String) -> LoadError {
        // Text copied from a web page has these unseen, and the parser may stumble a line later.
        let mut nearby = (1..)
            .zip(self.text.lines())
            .take(line)
            .skip(line.saturating_sub(2));
        if let Some((number, _)) = nearby.find(|(_, text)| text.contains('\u{a0}')) {
            message += &format!(
                " (line {number} has a no-break space, which YAML does not take for a space)"
            );
        }
        LoadError {
            file: self.name.clone(),
            line: Some(line),
            message,
        }
    }
}

/// Reads any objects from YAML or JSON. Empty documents are skipped, and a List gives its items.
pub fn objects(source_name: &str, bytes: &[u8]) -> Result<Vec<Located<Value>>, LoadError> {
    let fail = |line, message| LoadError {
        file: source_name.into(),
        line,
        message,
    };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(fail(
            None,
            format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text
            .lines()
            .position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        return Err(fail(
            line.map(|index| index + 1),
            "this is not UTF-8 text: save the file as UTF-8".into(),
        ));
    }
    let file = Arc::new(File {
        name: source_name.into(),
        text: text.into_owned(),
    });
    let documents = match json_stream(&file.text) {
        Some(documents) => documents,
        None => yaml::parse(&file.text).map_err(|error| file.error(error.line, error.message))?,
    };
    let mut objects = Vec::new();
    for (line, value) in documents.into_iter().filter(|(_, value)| !value.is_null()) {
        let origin = Origin {
            file: file.clone(),
            line,
            item: String::new(),
        };
        flatten(Located { value, origin }, &mut objects)?;
    }
    Ok(objects)
}

/// Reads one YAML document of any shape. An empty text is null.
pub fn value(text: &str) -> Result<Value, String> {
    let mut documents =
        yaml::parse(text).map_err(|error| format!("line {}: {}", error.line, error.message))?;
    documents.retain(|(_, value)| !value.is_null());
    if let Some((line, _)) = documents.get(1) {
        return Err(format!(
            "line {line}: expected one YAML document, not several"
        ));
    }
    Ok(documents.pop().map(|(_, value)| value).unwrap_or_default())
}

/// Reads one file of documents, all valid.
pub fn documents(
    source_name: &str,
    bytes: &[u8],
    default_namespace: &str,
) -> Result<Vec<Document>, LoadError> {
    let documents = batch([(source_name, bytes)], default_namespace)?;
    Ok(documents
        .into_iter()
        .map(|document| document.value)
        .collect())
}

/// Reads files that are applied together, in order. A document may be repeated, but not with other content.
pub fn batch<'a>(
    sources: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    default_namespace: &str,
) -> Result<Vec<Located<Document>>, LoadError> {
    let mut batch = Batch::new(default_namespace);
    for (name, bytes) in sources {
        objects(name, bytes)?
            .into_iter()
            .try_for_each(|object| batch.add(object))?;
    }
    Ok(batch.into_documents())
}

/// Identifies the documents of a file without checking their content, which deleting them does not need.
pub fn ids(
    source_name: &str,
    bytes: &[u8],
    default_namespace: &str,
) -> Result<Vec<DocumentId>, LoadError> {
    let id = |object: Located<Value>| {
        DocumentId::of(&object.value, default_namespace)
            .map_err(|error| object.origin.locate(error))
    };
    objects(source_name, bytes)?.into_iter().map(id).collect()
}

/// Collects documents one by one, for a caller that goes on after an error.
pub struct Batch<'a> {
    default_namespace: &'a str,
    documents: Vec<Located<Document>>,
    positions: HashMap<DocumentId, usize>,
}

impl<'a> Batch<'a> {
    pub fn new(default_namespace: &'a str) -> Self {
        Batch {
            default_namespace,
            documents: Vec::new(),
            positions: HashMap::new(),
        }
    }

    pub fn add(&mut self, Located { value, origin }: Located<Value>) -> Result<(), LoadError> {
        let whole = |message: String| origin.locate(document::Error::at("", message));
        if self.documents.len() == MAX_BATCH {
            return Err(whole(format!(
                "more than {MAX_BATCH} documents at once: apply them in parts"
            )));
        }
        let id =
            DocumentId::of(&value, self.default_namespace).map_err(|error| origin.locate(error))?;
        let value = Document::from_json(value, self.default_namespace).map_err(|error| {
            let error = origin.locate(error);
            LoadError {
                message: format!("{id}: {}", error.message),
                ..error
            }
        })?;
        match self.positions.entry(id) {
            Entry::Vacant(entry) => {
                entry.insert(self.documents.len());
                self.documents.push(Located { value, origin });
            }
            Entry::Occupied(entry) => {
                let first = &self.documents[*entry.get()];
                if !first.value.same_content(&value) {
                    let (file, line) = (&first.origin.file.name, first.origin.line);
                    return Err(whole(format!(
                        "{} is also defined, differently, at {file}:{line}",
                        value.id
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn into_documents(self) -> Vec<Located<Document>> {
        self.documents
    }
}

/// Like kubectl, takes text that starts with `{` as JSON objects, one after another, if it can.
/// Whatever is wrong or too large here, the YAML reader explains.
fn json_stream(text: &str) -> Option<Vec<(usize, Value)>> {
    let values = || text.bytes().filter(|byte| b",:[".contains(byte)).count();
    if !text.trim_start().starts_with('{') || values() > MAX_VALUES {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = stream.next() else {
            return Some(documents);
        };
        documents.push((line, normalize_json(value.ok()?, 1)?));
    }
}

fn normalize_json(mut value: Value, depth: usize) -> Option<Value> {
    let children: Vec<&mut Value> = match &mut value {
        Value::Number(number) if number.is_f64() => return scalar::number(number.as_f64()?),
        Value::Array(_) | Value::Object(_) if depth > MAX_DEPTH => return None,
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        *child = normalize_json(child.take(), depth + 1)?;
    }
    Some(value)
}

fn flatten(mut object: Located<Value>, objects: &mut Vec<Located<Value>>) -> Result<(), LoadError> {
    let Some(fields) = object.value.as_object_mut() else {
        let message = "expected an object with apiVersion, kind and metadata";
        return Err(object.origin.locate(document::Error::at("", message)));
    };
    let kind = fields
        .get("kind")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let item_kind = kind.strip_suffix("List").map(str::to_owned);
    let Some(item_kind) = item_kind.filter(|_| fields.contains_key("items")) else {
        objects.push(object);
        return Ok(());
    };
    let items = match fields["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => {
            return Err(object
                .origin
                .locate(document::Error::at("items", "must be a list")));
        }
    };
    for (index, mut value) in items.into_iter().enumerate() {
        // The items of a typed list, as an API server sends it, have no type of their own.
        if let Some(item) = value
            .as_object_mut()
            .filter(|item| !item.contains_key("kind"))
        {
            item.insert("kind".into(), item_kind.as_str().into());
            item.entry("apiVersion")
                .or_insert(object.value["apiVersion"].clone());
        }
        let item = format!("{}.items[{index}]", object.origin.item)
            .trim_start_matches('.')
            .to_owned();
        flatten(
            Located {
                value,
                origin: Origin {
                    item,
                    ..object.origin.clone()
                },
            },
            objects,
        )?;
    }
    Ok(())
}
