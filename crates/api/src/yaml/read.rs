//! From the bytes of a file to Kubernetes objects.

use std::borrow::Cow;

use serde_json::Value;

use super::tree::{Fault, documents};

/// The most text that is read at once. YAML with comments weighs more than the revision made from it.
pub const MAX_INPUT_BYTES: usize = 4 * outrigger_model::MAX_REVISION_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{origin}, line {line}: {cause}")]
pub struct ReadError {
    pub origin: String,
    pub line: usize,
    pub cause: String,
}

/// Reads YAML documents or a stream of JSON. Empty documents are skipped and Lists are flattened.
pub fn read_objects(origin: &str, bytes: &[u8]) -> Result<Vec<Value>, ReadError> {
    read(bytes).map_err(|Fault { line, cause }| ReadError { origin: origin.to_owned(), line, cause })
}

fn read(bytes: &[u8]) -> Result<Vec<Value>, Fault> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(Fault { line: 1, cause: format!("larger than {} MiB", MAX_INPUT_BYTES >> 20) });
    }
    let text = decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    let mut objects = Vec::new();
    for (line, document) in json_documents(text).map_or_else(|| documents(text), Ok)? {
        flatten(document, &mut objects).map_err(|cause| Fault { line, cause })?;
    }
    Ok(objects)
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let not_text = |line| Fault { line, cause: "not UTF-8 or UTF-16 text".to_owned() };
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            // The parser would take a NUL for the end of the text, and drop the objects after it.
            let text = str::from_utf8(bytes).map_err(|error| error.valid_up_to());
            let text = text.and_then(|text| text.find('\0').map_or(Ok(text.into()), Err));
            return text.map_err(|offset| not_text(1 + newlines(&bytes[..offset])));
        }
    };
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok();
    text.filter(|text| rest.is_empty() && !text.contains('\0')).map(Cow::Owned).ok_or(not_text(1))
}

fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// JSON objects may follow each other with no separator, which YAML does not allow.
fn json_documents(text: &str) -> Option<Vec<(usize, Value)>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        let Some(document) = stream.next() else { return Some(documents) };
        line += newlines(&text.as_bytes()[counted..start]);
        counted = start;
        documents.push((line, document.ok()?));
    }
}

fn flatten(mut document: Value, objects: &mut Vec<Value>) -> Result<(), String> {
    if document.is_null() {
        return Ok(());
    }
    if !document.is_object() {
        return Err("expected a Kubernetes object, with apiVersion, kind and metadata".to_owned());
    }
    if let Some(field) =
        ["apiVersion", "kind"].into_iter().find(|field| document[field].as_str().is_none_or(str::is_empty))
    {
        return Err(format!("the object has no {field}"));
    }
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match document.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => items.drain(..).try_for_each(|item| flatten(item, objects))?,
        Some(Value::Null) => {}
        _ => objects.push(document),
    }
    Ok(())
}
