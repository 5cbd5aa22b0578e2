//! `explain ADDON CLUSTER`: why the add-on is there or not, and which configs it gets.

use hubside_core::cli::{self, Output, Table, escape};
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    PROGRAM,
    cli::QueryArgs,
    command::query,
    query::Query,
    rollout::report::{self, cluster::ConfigReport},
};

pub(crate) async fn run(addon: &SmolStr, cluster: &SmolStr, args: &QueryArgs) -> anyhow::Result<()> {
    let source = args.source.open(PROGRAM).await?;
    let (stores, instances) = query::load(&source, &args.overrides).await?;
    let fleet = stores.fleet(&instances.settings);
    let mut answer = Query { fleet: &fleet, leader: None }.explain(addon, cluster)?;
    let found = report::of_objects(&fleet, addon, Timestamp::now(), |found| found.cluster(cluster));
    answer.rollout = found.ok().flatten();
    query::print(&answer, args.output)?;
    let Some(rollout) = answer.rollout.filter(|_| args.output == Output::Table) else { return Ok(()) };
    let row = |ConfigReport { config, source, handed_out, applied }: &ConfigReport| {
        [config.to_string(), (*source).to_owned(), handed_out.to_string(), applied.to_string()]
    };
    let configs = Table::new(["CONFIG", "SOURCE", "HANDED-OUT", "APPLIED"], rollout.configs.iter().map(row));
    cli::print(&format!("\n{}\n{}\n", configs.render()?, escape(&rollout.reason)))
}
