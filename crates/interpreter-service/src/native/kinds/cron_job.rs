//! `CronJob`.

use serde::Deserialize;

use crate::{
    api::{answer::Answer, request::Request},
    native::{
        Outcome,
        object::{self, Fields, Member, Object, Unread, WithSpec, WithTemplate},
        references,
        status::Status,
        time::Time,
    },
};

pub(crate) fn dependencies(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        job_template: WithSpec<WithTemplate<references::PodSpec>>,
    }
    let Object::<Spec> { metadata, spec, .. } = Object::of(request)?;
    Ok(Answer::Dependencies(spec.job_template.spec.template.spec.dependencies(&metadata.namespace)?))
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Reported<'a> {
        #[serde(borrow)]
        active: Vec<Fields<'a>>,
        last_schedule_time: Option<Time>,
        last_successful_time: Option<Time>,
    }
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let members: Vec<Member<Reported<'_>>> = object::members(request)?;
    let reported = || object::reported(&members);

    let mut status = Status::default();
    status.set_or_omit("active", &reported().flat_map(|member| &member.active).collect::<Vec<_>>())?;
    status
        .set_or_omit("lastScheduleTime", &reported().filter_map(|member| member.last_schedule_time).max())?;
    status.set_or_omit(
        "lastSuccessfulTime",
        &reported().filter_map(|member| member.last_successful_time).max(),
    )?;
    status.replace(&object.status)
}
