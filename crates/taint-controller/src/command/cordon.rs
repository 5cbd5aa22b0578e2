//! `cordon`: adds our own taint, which keeps new placements off a cluster.

use hubside_core::{
    object::Object,
    ocm::{CORDONED, NO_SELECT, NO_SELECT_IF_NEW, Taint},
};

use super::batch::{Batch, Edit};
use crate::{
    api::cluster::{CORDON_REASON, Cluster},
    cli::CordonArgs,
    taints::patch,
};

pub(crate) async fn run(args: &CordonArgs) -> anyhow::Result<()> {
    let (mut batch, clusters) = Batch::select(&args.targets).await?;
    for cluster in clusters {
        batch
            .edit(cluster, |object, view| cordon(object, view, NO_SELECT_IF_NEW, args.reason.as_deref()))
            .await;
    }
    batch.finish()
}

/// Gives our taint this `effect`, but never undoes a drain. Without a `reason`, that of an earlier cordon stays.
pub(super) fn cordon(
    object: &Object<Cluster>,
    cluster: &Cluster,
    effect: &str,
    reason: Option<&str>,
) -> Edit {
    let stored = cluster.annotations.cordon_reason.as_deref();
    let reason = reason.or(cluster.cordon().and(stored));
    let in_place = cluster.cordon().filter(|taint| taint.effect == effect || taint.effect == NO_SELECT);
    let patch = (in_place.is_none() || reason != stored).then(|| {
        let add = in_place.is_none().then(|| Taint::new(CORDONED, effect));
        let mut patch = patch::taints(object, |taint| in_place.is_some() || taint.key != CORDONED, add);
        if reason != stored {
            patch["metadata"]["annotations"][CORDON_REASON] = reason.into();
        }
        patch
    });
    let outcome = match in_place {
        Some(taint) => format!("already cordoned with {}", taint.effect),
        None => format!("cordoned with {effect}"),
    };
    Edit { patch, outcome }
}
