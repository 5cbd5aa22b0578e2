//! Reads Kubernetes objects from files, folders and standard input, as kubectl does.

mod files;
mod scan;
#[cfg(test)]
mod tests;
mod yaml;

use std::{fmt, path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Deserializer, Value};

use self::files::STDIN;
pub use self::files::{File, load};
use crate::cli;

/// One object of a file. The items of a list are documents of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Always a JSON object.
    pub value: Value,
    /// Where the object is.
    pub origin: Origin,
}

/// A place in a file, shown as `file:line`, and for an object in a list as `file:line, item 3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    file: Arc<str>,
    line: usize,
    item: Option<usize>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.item.map_or(Ok(()), |item| write!(f, ", item {item}"))
    }
}

/// A top-level value, and the line on which it starts.
struct Root {
    value: Value,
    line: usize,
}

struct SyntaxError {
    line: usize,
    message: String,
}

/// Reads the objects in files, in folders and their subfolders, and on standard input (`-`).
///
/// In a folder, a document that is no Kubernetes object is passed over with a warning.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for file in load(paths, true)? {
        let in_folder =
            file.name != STDIN && paths.iter().all(|path| path.display().to_string() != file.name);
        let mut roots = parse_roots(&file.name, &file.text)?;
        if in_folder {
            for Root { line, .. } in roots.extract_if(.., |root| is_foreign(&root.value)) {
                cli::warn(&format!("{}:{line}: passed over, as it is no Kubernetes object", file.name));
            }
        }
        documents.extend(documents_of(&file.name, roots)?);
    }
    Ok(documents)
}

/// Whether `value` is something else than an object with a mistake, such as a `Chart.yaml` or a `version.json`.
fn is_foreign(value: &Value) -> bool {
    let has = |field| value.get(field).is_some();
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty() && items.iter().all(is_foreign),
        _ => !(has("metadata") || is_list(value) || has("apiVersion") && (has("kind") || has("items"))),
    }
}

/// Parses the objects in JSON or YAML text. `name` stands for the file in origins and errors.
pub fn parse(name: &str, text: &str) -> Result<Vec<Document>> {
    documents_of(name, parse_roots(name, text)?)
}

fn parse_roots(name: &str, text: &str) -> Result<Vec<Root>> {
    // Files that were joined have a byte order mark each.
    let text = &text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let roots = if text.trim_start().starts_with(['{', '[']) {
        // YAML's flow style starts the same way. If neither fits, the parser that got further knows why.
        parse_json(text).or_else(|as_json| {
            yaml::parse(text).map_err(|as_yaml| if as_yaml.line > as_json.line { as_yaml } else { as_json })
        })
    } else {
        yaml::parse(text)
    };
    roots.map_err(|error| anyhow!("{name}:{}: {}", error.line.max(1), error.message))
}

/// JSON values, one after another.
fn parse_json(text: &str) -> Result<Vec<Root>, SyntaxError> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut roots, mut start, mut line) = (Vec::new(), 0, 1);
    while let Some(value) = values.next() {
        let value = value.map_err(|error| SyntaxError { line: error.line(), message: error.to_string() })?;
        let source = &text[start..values.byte_offset()];
        start = values.byte_offset();
        line += source.matches('\n').count();
        roots.push(Root { value, line: line - source.trim_start().matches('\n').count() });
    }
    Ok(roots)
}

fn documents_of(name: &str, roots: Vec<Root>) -> Result<Vec<Document>> {
    let file = Arc::<str>::from(name);
    let mut documents = Vec::new();
    for Root { mut value, line } in roots {
        make_whole_numbers_integers(&mut value);
        flatten(value, Origin { file: file.clone(), line, item: None }, &mut documents)?;
    }
    Ok(documents)
}

/// Adds `value` to `documents`, or its items if it is a list.
fn flatten(value: Value, origin: Origin, documents: &mut Vec<Document>) -> Result<()> {
    check_whole(&value, &origin)?;
    let (items, list) = match value {
        Value::Null => return Ok(()),
        Value::Array(items) => (items, Value::Null),
        mut list if is_list(&list) => match list["items"].take() {
            Value::Array(items) => (items, list),
            Value::Null => return Ok(()),
            _ => bail!("{origin}: the items of a list must be an array"),
        },
        Value::Object(_) => {
            documents.push(Document { value, origin });
            return Ok(());
        }
        _ => bail!("{origin}: expected an object, found a single value"),
    };
    // The API server leaves the type out of the items of a typed list.
    let kind =
        list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
    for (index, mut item) in items.into_iter().enumerate() {
        if let (Some(kind), Some(item)) = (kind, item.as_object_mut()) {
            item.entry("kind").or_insert_with(|| kind.into());
            if let Some(api_version) = list.get("apiVersion") {
                item.entry("apiVersion").or_insert_with(|| api_version.clone());
            }
        }
        flatten(item, Origin { item: origin.item.or(Some(index + 1)), ..origin.clone() }, documents)?;
    }
    Ok(())
}

/// Refuses what a failed or unfinished export leaves, as a verdict on it would miss objects.
fn check_whole(value: &Value, origin: &Origin) -> Result<()> {
    let is_status = value["kind"] == "Status" && value["apiVersion"] == "v1" && value["status"] == "Failure";
    // With `2>&1`, kubectl's complaint becomes one more key of the list that it prints all the same.
    let is_complaint = |key: &String| key == "error" || key.starts_with("Error from server");
    let has_complaint = is_list(value) && value.as_object().is_some_and(|list| list.keys().any(is_complaint));
    ensure!(
        !is_status && !has_complaint,
        "{origin}: this is a saved error, not the objects; export them again"
    );
    ensure!(
        !is_list(value) || value["metadata"]["continue"].as_str().is_none_or(str::is_empty),
        "{origin}: this is only one page of a list (metadata.continue is set); export it without a limit"
    );
    Ok(())
}

/// A kind such as `AllowList` is an ordinary object unless it has `items`.
fn is_list(value: &Value) -> bool {
    value.get("items").is_some() && value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
}

/// kubectl sends `1.0`, `1e3` and `08` as integers.
fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(members) => members.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) if number.is_f64() => {
            // Rust prints a whole float with no point and no exponent.
            if let Some(integer) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *value = integer.into();
            }
        }
        _ => {}
    }
}
