//! What each replica offers, and the one registration that suits them all. Every replica works out the same.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{manifest::Endpoint, plan::Plan};
use crate::api::pair::Pair;

/// A replica publishes this in its Lease.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Offer {
    pub(crate) endpoint: Endpoint,
    pub(crate) plan: Plan,
    /// The claims that a script answers. Without them Karmada would, say, give each member all the replicas.
    pub(crate) scripted: BTreeSet<Pair>,
    /// The CAs of the certificate that it serves, and of the one that it is about to.
    pub(crate) authorities: BTreeSet<String>,
}

/// Claims what every replica answers, and trusts every CA that any serves. A script's claim in `kept` stays,
/// whoever lacks it. Where the offers differ otherwise, the first, which is the oldest replica's, counts.
pub(crate) fn agree(offers: &[&Offer], kept: &BTreeSet<Pair>) -> Offer {
    let mut agreed = offers.first().map(|&oldest| oldest.clone()).unwrap_or_default();
    for offer in offers {
        agreed.plan.claims.retain(|pair| offer.plan.claims.contains(pair));
        agreed.plan.stored.retain(|pair, _| offer.plan.stored.contains_key(pair));
        agreed.scripted.retain(|pair| offer.scripted.contains(pair));
        agreed.authorities.extend(offer.authorities.iter().cloned());
    }
    agreed.scripted.extend(kept.iter().cloned());
    agreed.plan.claims.extend(kept.iter().cloned());
    agreed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::operation::Operation;

    fn pairs(kinds: &str) -> BTreeSet<Pair> {
        kinds.split_whitespace().map(|kind| Pair::new("v1", kind, Operation::Retain)).collect()
    }

    fn offer(native: &str, scripted: &str, authority: &str) -> Offer {
        let plan = Plan { claims: &pairs(native) | &pairs(scripted), ..Plan::default() };
        Offer { plan, scripted: pairs(scripted), authorities: [authority.into()].into(), ..Offer::default() }
    }

    #[test]
    fn only_what_all_answer_is_claimed_but_a_scripts_claim_stays() {
        let (old, new) = (offer("Pod Job", "", "a"), offer("Pod", "Pool", "b"));
        let cases: [(&str, &[&Offer], &str, &str, usize); 3] = [
            ("an upgrade under way", &[&old, &new], "", "Pod", 2),
            ("the upgrade is over", &[&new], "", "Pod Pool", 1),
            ("a rollback", &[&new, &old], "Pool", "Pod Pool", 2),
        ];
        for (name, offers, kept, claims, authorities) in cases {
            let agreed = agree(offers, &pairs(kept));
            assert_eq!(
                (agreed.plan.claims, agreed.authorities.len()),
                (pairs(claims), authorities),
                "{name}"
            );
            assert_eq!(agreed.scripted, &pairs(claims) - &pairs("Pod"), "{name}");
        }
    }
}
