//! Decides which of a cluster's prefixed annotations to copy to an installation, and which to take off it.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::api::Annotation;

/// A merge patch of the annotations, in which `None` removes a key.
pub(crate) type Edits = BTreeMap<SmolStr, Option<SmolStr>>;

/// `departed` are the keys that we saw leave the cluster. Only those, and those that we copied, are ever
/// removed: any other prefixed key is the user's, such as the add-on's Helm values.
pub(crate) fn decide(cluster: &[Annotation], installation: &[Annotation], departed: &[SmolStr]) -> Edits {
    let set = cluster
        .iter()
        .filter(|wanted| value(installation, &wanted.key) != Some(&wanted.value))
        .map(|wanted| (wanted.key.clone(), Some(wanted.value.clone())));
    let removed = only_in(installation, cluster)
        .filter(|extra| extra.copied || departed.contains(&extra.key))
        .map(|extra| (extra.key.clone(), None));
    set.chain(removed).collect()
}

/// The annotations of `all` whose key `other` lacks.
pub(crate) fn only_in<'a>(
    all: &'a [Annotation],
    other: &'a [Annotation],
) -> impl Iterator<Item = &'a Annotation> {
    all.iter().filter(|annotation| value(other, &annotation.key).is_none())
}

fn value<'a>(sorted: &'a [Annotation], key: &SmolStr) -> Option<&'a SmolStr> {
    Annotation::find(sorted, key).map(|found| &found.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a=1` is an annotation, and `a=1!` one that we copied.
    fn annotations(text: &str) -> Vec<Annotation> {
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs
            .map(|(key, value)| Annotation {
                key: key.into(),
                value: value.trim_end_matches('!').into(),
                copied: value.ends_with('!'),
            })
            .collect()
    }

    #[test]
    fn the_cluster_wins_and_the_users_keys_stay() {
        let cases = [
            ("equal", "a=1", "a=1", "", "{}"),
            ("new and changed", "a=1 b=", "a=0", "", r#"{"a":"1","b":""}"#),
            ("the user's own", "", "values=x", "", "{}"),
            ("copied, and gone while we were down", "", "a=1! values=x", "", r#"{"a":null}"#),
            ("copied by another, and seen leaving", "", "a=1 values=x", "a", r#"{"a":null}"#),
            ("seen leaving, and back", "a=1", "a=1", "a", "{}"),
        ];
        for (name, cluster, installation, departed, want) in cases {
            let edits = decide(&annotations(cluster), &annotations(installation), &[departed.into()]);
            assert_eq!(serde_json::to_string(&edits).unwrap(), want, "{name}");
        }
    }
}
