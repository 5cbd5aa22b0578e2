//! The `diff` command: what Karmada has recorded for each propagated object, beside what we would answer.
//!
//! It only lists and gets. It never reads a Secret.

mod comparable;
mod compare;
mod members;
mod quota;
mod registration;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use hubside_core::{
    cli::{self, Output, Table, warn},
    client::{Client, Error, Filter},
    object::{Key, Kind, Object},
};
use serde::Serialize;
use serde_json::Value;

pub(super) use self::compare::Finding;
use self::{
    compare::Comparer,
    registration::{Registration, custom_kinds},
};
use super::evaluate::{Evaluator, Input, Results};
use crate::{
    api::{operation::Operation, pair::Pair},
    cli::{DiffArgs, PROGRAM, SurveyArgs},
    lua::{Print, customizations::Customizations},
    registration::{
        binding::{Binding, CLUSTER_RESOURCE_BINDING, RESOURCE_BINDING},
        definitions::Whole,
        registered::{OLDEST_KUBERNETES, kubernetes_version},
    },
};

/// Progress is shown after each so many objects.
const PROGRESS_STEP: usize = 1000;
const MAX_CELL_CHARS: usize = 48;

/// A binding, and where to read it again.
struct Located {
    kind: Kind,
    key: Key,
    binding: Binding,
}

impl Located {
    fn place(&self, template_kind: Kind) -> Place {
        Place { binding_kind: self.kind, binding: self.key.clone(), template_kind }
    }
}

/// Where to read an object and its binding.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) binding_kind: Kind,
    pub(super) binding: Key,
    pub(super) template_kind: Kind,
}

/// Bindings by their template's API version and kind, and then by its key.
type Bindings = BTreeMap<(String, String), BTreeMap<Key, Located>>;

#[derive(Default, Serialize)]
pub(super) struct Report {
    /// How many objects were compared.
    pub(super) compared: usize,
    /// How many of them have a difference.
    differing: usize,
    pub(super) differences: Vec<Finding>,
    /// Quotas that would overflow, and stored scripts that hide a fix.
    warnings: Vec<String>,
}

pub(super) struct Diff {
    pub(super) client: Client,
    filter: Filter,
    comparer: Comparer,
    pub(super) report: Report,
    /// How many bindings, objects and kinds could not be read.
    unread: usize,
}

pub(crate) fn run(args: &DiffArgs) -> Result<()> {
    let diff = cli::block_on(Diff::run(&args.survey, &args.crd))?;
    let report = &diff.report;
    if args.output != Output::Table || !report.differences.is_empty() {
        args.output.print(report, table)?;
    }
    report.warnings.iter().for_each(|warning| warn(warning));
    cli::note(&format!("{} of {} objects would change", report.differing, report.compared));
    diff.ensure_complete()?;
    ensure!(!args.exit_code || report.differing == 0, "there are differences");
    Ok(())
}

impl Diff {
    /// Compares every propagated object, as if the CRDs of these names were labelled.
    pub(super) async fn run(args: &SurveyArgs, crds: &[String]) -> Result<Self> {
        let customizations = Customizations::load(args.customizations.as_deref())?;
        customizations.warnings.iter().for_each(|warning| warn(warning));
        let mut evaluator = Evaluator::new(customizations, args.limits, Print::Nowhere);
        let client = args.kubeconfig.connect(PROGRAM).await?;
        let (found, oldest) = (kubernetes_version(&client).await?, OLDEST_KUBERNETES);
        ensure!(
            found >= oldest,
            "Karmada's API server is Kubernetes {}.{}, and the oldest that is supported is {}.{}",
            found.0,
            found.1,
            oldest.0,
            oldest.1
        );
        evaluator.custom = custom_kinds(&client, crds).await?;
        let (fixes, registration) = (args.fixes.get(), Registration::read(&client).await);
        let mut diff = Self {
            client,
            filter: Filter { namespace: args.namespace.clone().unwrap_or_default(), ..Filter::default() },
            report: Report { warnings: registration.hidden(fixes).collect(), ..Report::default() },
            comparer: Comparer { evaluator, fixes, registration },
            unread: 0,
        };
        for ((api_version, kind), bindings) in diff.list_bindings().await? {
            if let Err(error) = diff.compare_kind(&api_version, &kind, &bindings).await {
                warn(&format!("{api_version} {kind} was not compared: {error:#}"));
                diff.unread += 1;
            }
        }
        match quota::overflows(&diff.client, &diff.filter, &diff.report.differences).await {
            Ok(overflows) => diff.report.warnings.extend(overflows),
            Err(Error::NotServed(_)) => {}
            Err(error) => warn(&format!("cannot check the quotas: {error}")),
        }
        Ok(diff)
    }

    pub(super) fn ensure_complete(&self) -> Result<()> {
        ensure!(self.unread == 0, "the comparison is incomplete: see the warnings");
        Ok(())
    }

    /// Why Karmada would not get our answer if it asked for this pair now.
    pub(super) fn obstacle(&self, pair: &Pair) -> Option<&'static str> {
        let Registration { in_force, scripted, taken } = &self.comparer.registration;
        if taken.contains_key(pair) {
            Some("a script that is stored in Karmada answers it")
        } else if !in_force.contains(pair) {
            Some("it is not registered")
        } else if scripted.contains(pair)
            != self.comparer.is_scripted(&pair.api_version, &pair.kind, pair.operation)
        {
            Some("--customizations is not the folder that the webhook serves")
        } else {
            None
        }
    }

    /// Our answer to an operation that needs only the template.
    pub(super) fn answer(&mut self, operation: Operation, object: &Value) -> Result<Results> {
        let fixes = self.comparer.fixes;
        self.comparer.evaluator.run(&Input {
            operation,
            object,
            observed: None,
            items: None,
            replicas: 0,
            fixes,
        })
    }

    /// The bindings of the kinds that we have an answer for.
    async fn list_bindings(&mut self) -> Result<Bindings> {
        let mut bindings = Bindings::new();
        for kind in [RESOURCE_BINDING, CLUSTER_RESOURCE_BINDING] {
            if !kind.namespaced && !self.filter.namespace.is_empty() {
                continue;
            }
            cli::note(&format!("listing {}", kind.plural));
            let mut count = 0;
            let add = |Object { key, view, deleting, .. }: Object<Binding>| {
                count += 1;
                if count % PROGRESS_STEP == 0 {
                    cli::note(&format!("listed {count} {}", kind.plural));
                }
                match view {
                    Ok(binding) => {
                        let resource = &binding.spec.resource;
                        if !deleting && self.comparer.compares(&resource.api_version, &resource.kind) {
                            let of_kind =
                                bindings.entry((resource.api_version.clone(), resource.kind.clone()));
                            of_kind.or_default().insert(resource.key(), Located { kind, key, binding });
                        }
                    }
                    Err(cause) => {
                        warn(&format!("{} {key} is unreadable: {cause}", kind.name));
                        self.unread += 1;
                    }
                }
            };
            let listed = self.client.list_each(kind, &self.filter, add).await;
            listed
                .with_context(|| format!("listing {} on what should be Karmada's API server", kind.plural))?;
        }
        Ok(bindings)
    }

    async fn compare_kind(
        &mut self,
        api_version: &str,
        name: &str,
        bindings: &BTreeMap<Key, Located>,
    ) -> Result<()> {
        cli::note(&format!("comparing {} objects of {api_version} {name}", bindings.len()));
        let kind = self.client.find_kind(api_version, name).await?.context("the hub does not serve it")?;
        let mut differing = Vec::new();
        let compare = |template: Object<Whole>| {
            let Some(located) = bindings.get(&template.key) else { return };
            self.report.compared += 1;
            if self.report.compared.is_multiple_of(PROGRESS_STEP) {
                cli::note(&format!("compared {} objects", self.report.compared));
            }
            if !self
                .comparer
                .compare(&located.binding, template, &located.place(kind))
                .is_ok_and(|findings| findings.is_empty())
            {
                differing.push(located);
            }
        };
        self.client.list_each(kind, &self.filter, compare).await?;

        for (done, located) in differing.iter().enumerate() {
            if done > 0 && done.is_multiple_of(PROGRESS_STEP / 10) {
                cli::note(&format!("confirmed {done} of {} differences", differing.len()));
            }
            match self.confirm(kind, located).await {
                Ok(findings) => {
                    self.report.differing += usize::from(!findings.is_empty());
                    self.report.differences.extend(findings);
                }
                Err(error) => {
                    warn(&format!(
                        "{name} {} was not compared: {error:#}",
                        located.binding.spec.resource.key()
                    ));
                    self.unread += 1;
                }
            }
        }
        Ok(())
    }

    /// Compares an object again on fresh reads. The two lists are of different moments, so an object that
    /// changed between them only seems to differ.
    async fn confirm(&mut self, kind: Kind, located: &Located) -> Result<Vec<Finding>> {
        let binding = self.client.get_as::<Binding>(located.kind, &located.key).await?;
        let template = self.client.get_as(kind, &located.binding.spec.resource.key()).await?;
        let (Some(binding), Some(template)) = (binding, template) else { return Ok(Vec::new()) };
        self.comparer.compare(&binding.view.map_err(anyhow::Error::msg)?, template, &located.place(kind))
    }
}

fn table(report: &Report) -> Table {
    let cell = |value: &Value| {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        match text.char_indices().nth(MAX_CELL_CHARS) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    };
    let row = |finding: &Finding| {
        let Finding { kind, object, field, recorded, answer, fixes, .. } = finding;
        [kind.clone(), object.to_string(), field.clone(), cell(recorded), cell(answer), fixes.join(",")]
    };
    Table::new(["KIND", "OBJECT", "FIELD", "KARMADA", "HUBSIDE", "FIX"], report.differences.iter().map(row))
}
