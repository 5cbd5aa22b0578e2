//! Reads a list as it arrives, so that memory is bounded by its largest object and not by its length.
//!
//! With whole pages of 100, scheduler-watcher's heap for 500 clusters and placements peaks at 9.1 MiB, not 5.3.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde_json::Deserializer;

use crate::object::{AnyView, Object, Readable};

/// What the text must go on with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expect {
    #[default]
    List,
    Field,
    Items,
    Item,
    Metadata,
    OtherValue,
    Nothing,
}

/// Takes the JSON of one page in pieces of any size, and hands out each item once it is whole.
#[derive(Debug, Default)]
pub(super) struct PageReader {
    unread: Vec<u8>,
    /// An unfinished value is parsed again only when the text has doubled, so a large one costs linear time.
    retry_at: usize,
    expect: Expect,
    metadata: ListMeta,
}

impl PageReader {
    pub(super) fn feed<V: AnyView>(
        &mut self,
        bytes: &[u8],
        each: &mut impl FnMut(Object<V>),
    ) -> serde_json::Result<()> {
        self.unread.extend_from_slice(bytes);
        if self.unread.len() >= self.retry_at { self.read(each) } else { Ok(()) }
    }

    /// The page's metadata. A page that was cut short is an error, as its missing items would seem deleted.
    pub(super) fn finish<V: AnyView>(
        mut self,
        each: &mut impl FnMut(Object<V>),
    ) -> serde_json::Result<ListMeta> {
        self.read(each)?;
        if self.expect == Expect::Nothing {
            Ok(self.metadata)
        } else {
            Err(serde_json::Error::custom("the list ends too soon"))
        }
    }

    fn read<V: AnyView>(&mut self, each: &mut impl FnMut(Object<V>)) -> serde_json::Result<()> {
        let mut rest = &self.unread[..];
        while let Some((first, after)) = rest.split_first() {
            (self.expect, rest) = match (self.expect, first) {
                (_, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') => (self.expect, after),
                (Expect::List, b'{') | (Expect::Item, b']') => (Expect::Field, after),
                (Expect::Field, b'}') => (Expect::Nothing, after),
                (Expect::Items, b'[') => (Expect::Item, after),
                (Expect::List | Expect::Nothing, _) => {
                    return Err(serde_json::Error::custom("this is no list"));
                }
                (Expect::Field, _) => match value::<String>(rest)? {
                    Some((name, after)) if name == "items" => (Expect::Items, after),
                    Some((name, after)) if name == "metadata" => (Expect::Metadata, after),
                    Some((_, after)) => (Expect::OtherValue, after),
                    None => break,
                },
                (Expect::Item, _) => {
                    let readable =
                        value(rest).map(|found| found.map(|(Readable(object), after)| (object, after)));
                    let Some((item, after)) = readable.or_else(|_| value(rest))? else { break };
                    each(item);
                    (Expect::Item, after)
                }
                (Expect::Metadata, _) => {
                    let Some((metadata, after)) = value(rest)? else { break };
                    self.metadata = metadata;
                    (Expect::Field, after)
                }
                // Go writes an empty list's items as `null`.
                (Expect::Items, _) => {
                    let Some(((), after)) = value(rest)? else { break };
                    (Expect::Field, after)
                }
                (Expect::OtherValue, _) => {
                    let Some((IgnoredAny, after)) = value(rest)? else { break };
                    (Expect::Field, after)
                }
            };
        }
        self.unread.drain(..self.unread.len() - rest.len());
        self.retry_at = 2 * self.unread.len();
        Ok(())
    }
}

/// The value at the start of `text` and what follows it, or `None` if more text may belong to the value.
fn value<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<Option<(T, &[u8])>> {
    let mut values = Deserializer::from_slice(text).into_iter();
    match values.next() {
        Some(Ok(value)) if values.byte_offset() < text.len() => {
            Ok(Some((value, &text[values.byte_offset()..])))
        }
        // A number that is cut after its sign or point is invalid, and not unfinished, to the parser.
        Some(Err(error)) if !error.is_eof() && !text.last().is_some_and(|last| b"-+.eE".contains(last)) => {
            Err(error)
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Exists;

    const PAGE: &str = r#"{"apiVersion": "v1", "count": 123, "items": [
        {"metadata": {"name": "a]\"}é\u00e9"}, "spec": [-1.5e+3, true, null]}, {"metadata": {"name": "b"}}
    ], "metadata": {"continue": "next", "resourceVersion": "7"}}"#;

    fn read(text: &[u8], piece: usize) -> serde_json::Result<(Vec<String>, ListMeta)> {
        let (mut reader, mut names) = (PageReader::default(), Vec::new());
        let mut each = |object: Object<Exists>| names.push(object.key.to_string());
        text.chunks(piece).try_for_each(|bytes| reader.feed(bytes, &mut each))?;
        reader.finish(&mut each).map(|metadata| (names, metadata))
    }

    #[test]
    fn a_page_reads_the_same_wherever_it_is_split() {
        for piece in 1..=PAGE.len() {
            let (names, metadata) = read(PAGE.as_bytes(), piece).unwrap();
            assert_eq!(names, ["a]\"}éé", "b"]);
            assert_eq!(metadata.continue_.zip(metadata.resource_version), Some(("next".into(), "7".into())));
        }
        assert!(read(br#"{"metadata": {}, "items": null}"#, 1).unwrap().0.is_empty());
    }

    #[test]
    fn a_page_that_is_cut_short_or_is_no_list_is_an_error() {
        for length in 0..PAGE.len() {
            assert!(read(&PAGE.as_bytes()[..length], 7).is_err(), "{length}");
        }
        for text in ["<html>", r#"{"items": 7}"#, r#"{"items": [{}]}"#, "{} {}"] {
            assert!(read(text.as_bytes(), 7).is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_unfinished_item_is_held() {
        let (mut reader, item) =
            (PageReader::default(), format!(r#"{{"metadata": {{"name": "{}"}}}},"#, "x".repeat(1000)));
        let page = format!(r#"{{"items": [{}"#, item.repeat(100));
        for bytes in page.as_bytes().chunks(100) {
            reader.feed(bytes, &mut |_: Object<Exists>| ()).unwrap();
            assert!(reader.unread.len() < 2 * item.len() + 100);
        }
    }
}
