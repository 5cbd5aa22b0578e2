use std::collections::BTreeSet;

use anyhow::Result;
use hubside_core::manifest;
use hubside_testhub::docs;

use super::table;

#[test]
fn the_openapi_file_and_the_manual_list_the_routes_of_the_table() -> Result<()> {
    let routed: BTreeSet<_> = table().into_iter().map(|(path, _)| path.to_owned()).collect();
    let spec = manifest::parse("openapi.yaml", include_str!("../../openapi.yaml"))?.remove(0).value;
    docs::compare("openapi.yaml", &spec["paths"].as_object().unwrap().keys().cloned().collect(), &routed)?;
    let page = "docs/scheduler-watcher.md";
    docs::compare(page, &docs::listed(page, "/v1/")?, &routed)
}
