//! `pod-retain`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Copies, items, merge::merge, owners::Owners};

/// The member's scheduler and its admission work these out.
const ASSIGNED: [&str; 3] = ["nodeName", "priority", "preemptionPolicy"];

pub(in crate::native) fn retain(copies: &Copies) -> Option<Value> {
    let observed = &copies.observed["spec"];
    // Every Pod that a member stores has containers.
    observed.get("containers")?;
    let mut desired = copies.spec_with_observed(&ASSIGNED);
    for name in ["serviceAccountName", "serviceAccount"] {
        if desired[name] == "default" && observed[name].is_string() {
            desired[name] = observed[name].clone();
        }
    }
    if ["containers", "initContainers"].iter().any(|list| may_be_mirrored(&desired[list], &observed[list])) {
        return None;
    }
    let owners = Owners::of_spec(&copies.observed, "/f:restartPolicy");
    let merged = merge(&desired, observed, &owners);
    let is_doubtful = (merged.keeps_doubtful && copies.is_adoption())
        || may_have_dropped_gate(copies, &owners, &desired, observed);
    (!is_doubtful && !merged.overrules_member).then_some(merged.spec)
}

/// Whether the member's pod spec has a gate that the template lacks, and nothing shows whose it is.
pub(super) fn may_have_dropped_gate(
    copies: &Copies,
    owners: &Owners<'_>,
    desired: &Value,
    observed: &Value,
) -> bool {
    let wanted = by_name(&desired["schedulingGates"]);
    let has_more = by_name(&observed["schedulingGates"]).keys().any(|name| !wanted.contains_key(name));
    has_more && !owners.is_karmadas() && copies.is_template_edited() != Some(false)
}

fn by_name(list: &Value) -> BTreeMap<Option<&str>, &Value> {
    items(list).iter().map(|item| (item["name"].as_str(), item)).collect()
}

/// Whether one of the member's images differs in a way that its admission could have caused.
fn may_be_mirrored(desired: &Value, observed: &Value) -> bool {
    let observed = by_name(observed);
    items(desired).iter().any(|container| {
        let running = observed.get(&container["name"].as_str()).and_then(|own| own["image"].as_str());
        let images = container["image"].as_str().zip(running);
        images.is_some_and(|(wanted, running)| wanted != running && !is_new_version(wanted, running))
    })
}

/// Admission moves an image to a mirror, or pins it to a digest. It does not choose another version.
fn is_new_version(wanted: &str, running: &str) -> bool {
    let (wanted, running) = (Image::parse(wanted), Image::parse(running));
    let may_be_pinned =
        running.has_digest && !wanted.has_digest && running.tag.is_none_or(|tag| tag == wanted.tag());
    wanted.repository == running.repository && !may_be_pinned
}

struct Image<'a> {
    repository: &'a str,
    tag: Option<&'a str>,
    has_digest: bool,
}

impl<'a> Image<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, digest) = text.split_once('@').unwrap_or((text, ""));
        // A colon before a slash starts a registry's port.
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        Self {
            repository: tagged.map_or(name, |(repository, _)| repository),
            tag: tagged.map(|(_, tag)| tag),
            has_digest: !digest.is_empty(),
        }
    }

    fn tag(&self) -> &'a str {
        self.tag.unwrap_or("latest")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_version_of_the_same_repository_is_the_templates_change() {
        for (wanted, running, want) in [
            ("example.com/app:2", "example.com/app:1", true),
            ("example.com:5000/app:2", "example.com:5000/app", true),
            ("example.com/app:2", "example.com/app:1@sha256:aa", true),
            ("example.com/app@sha256:bb", "example.com/app@sha256:aa", true),
            ("example.com/app:1", "example.com/app:1@sha256:aa", false),
            ("example.com/app", "example.com/app:latest@sha256:aa", false),
            ("example.com/app:2", "example.com/app@sha256:aa", false),
            ("example.com/app:2", "mirror.example.com/app:1", false),
            ("example.com:5000/app", "example.com:5001/app", false),
        ] {
            assert_eq!(is_new_version(wanted, running), want, "{running} to {wanted}");
        }
    }
}
