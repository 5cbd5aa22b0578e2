//! The test bench itself, on a real hub.

#![cfg(test)]

mod hub;
mod proxy;

use anyhow::Result;
use hubside_testhub::{Crds, Hub};

#[test]
fn a_hub_and_its_proxy_do_what_tests_rely_on() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet])?;
    hub::objects_are_stored_with_their_status(&hub)?;
    hub::many_objects_are_as_if_created_one_by_one(&hub)?;
    hub::an_account_has_only_its_rules(&hub)?;
    hub::a_crd_goes_and_comes_back_older(&hub)?;
    proxy::calls_fail_as_told_and_are_recorded(&hub)?;
    proxy::a_slow_hub_answers_late_and_a_full_one_refuses_writes(&hub)?;
    proxy::watches_fail_as_told(&hub)?;
    hub::objects_outlive_the_api_server(&hub)
}
