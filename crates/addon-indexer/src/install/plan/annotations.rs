//! Decides which of a cluster's prefixed annotations to copy to an installation, and which to take off it.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::api::Annotation;

/// A merge patch of the annotations, in which `None` removes a key.
pub(crate) type Edits = BTreeMap<SmolStr, Option<SmolStr>>;

/// `followed` are the keys that the installation had from its cluster, and that we saw change or leave there. Only
/// those, and those that we copied, are ever removed: any other prefixed key is the user's. A user's Helm values
/// and install namespace are not overwritten either.
pub(crate) fn decide(cluster: &[Annotation], installation: &[Annotation], followed: &[SmolStr]) -> Edits {
    let is_copy = |own: &Annotation| own.copied || followed.contains(&own.key);
    let is_due = |wanted: &&Annotation| {
        Annotation::find(installation, &wanted.key)
            .is_none_or(|own| own.value != wanted.value && (!own.is_setting() || is_copy(own)))
    };
    let set = cluster.iter().filter(is_due).map(|wanted| (wanted.key.clone(), Some(wanted.value.clone())));
    let removed = installation
        .iter()
        .filter(|own| Annotation::find(cluster, &own.key).is_none() && is_copy(own) && !own.is_default())
        .map(|extra| (extra.key.clone(), None));
    set.chain(removed).collect()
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
            ("the user's values, and the cluster's", "VALUES=1", "VALUES=x", "", "{}"),
            ("values that we copied", "VALUES=1", "VALUES=0!", "", r#"{"VALUES":"1"}"#),
            ("values that followed the cluster", "VALUES=1", "VALUES=0", "VALUES", r#"{"VALUES":"1"}"#),
            ("seen leaving, and back", "a=1", "a=1", "a", "{}"),
        ];
        for (name, cluster, installation, followed, want) in cases {
            let [cluster, installation, followed, want] = [cluster, installation, followed, want]
                .map(|text| text.replace("VALUES", crate::api::HELM_VALUES));
            let edits = decide(&annotations(&cluster), &annotations(&installation), &[followed.into()]);
            assert_eq!(serde_json::to_string(&edits).unwrap(), want, "{name}");
        }
    }
}
