//! `uncordon`: removes the taint of `cordon` or `drain`, and its reason.

use hubside_core::{object::Object, ocm::CORDONED};
use serde_json::Value;

use super::batch::{Batch, Edit};
use crate::{
    api::cluster::{CORDON_REASON, Cluster},
    cli::UncordonArgs,
    taints::patch,
};

pub(crate) async fn run(args: &UncordonArgs) -> anyhow::Result<()> {
    let (mut batch, clusters) = Batch::select(&args.targets).await?;
    for cluster in clusters {
        batch.edit(cluster, |object, view| uncordon(object, view, args.reason.as_deref())).await;
    }
    batch.finish()
}

fn uncordon(object: &Object<Cluster>, cluster: &Cluster, reason: Option<&str>) -> Edit {
    if cluster.cordon().is_none() {
        return Edit { patch: None, outcome: "already uncordoned".to_owned() };
    }
    let mut patch = patch::taints(object, |taint| taint.key != CORDONED, None);
    if cluster.annotations.cordon_reason.is_some() {
        patch["metadata"]["annotations"][CORDON_REASON] = Value::Null;
    }
    let outcome = reason.map_or_else(|| "uncordoned".to_owned(), |reason| format!("uncordoned: {reason}"));
    Edit { patch: Some(patch), outcome }
}
