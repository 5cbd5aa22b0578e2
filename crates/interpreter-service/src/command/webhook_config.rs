//! The `webhook-config` command: prints the registration, for those who keep it in Git.

use std::{collections::BTreeSet, fs, io};

use anyhow::{Context, Result, bail, ensure};
use hubside_core::cli::{print, warn};

use crate::{
    api::pair::Pair,
    cli::WebhookConfigArgs,
    lua::customizations::Customizations,
    native::custom::CustomKinds,
    registration::{manifest, plan::Plan},
};

pub(crate) fn run(args: &WebhookConfigArgs) -> Result<()> {
    let authorities = args.authorities().with_context(|| format!("reading {}", args.ca_file.display()))?;
    let scripts = Customizations::load(args.matrix.customizations.as_deref())?;
    scripts.warnings.iter().for_each(|warning| warn(warning));
    let plan = args.plan(&scripts)?;
    let scripted: BTreeSet<_> = scripts.pairs().map(Pair::from).collect();
    let mut configuration =
        manifest::configuration(&args.name, &args.webhook.endpoint(), &plan.claims, &authorities);
    configuration["metadata"]["annotations"] = manifest::annotations(&(&scripted & &plan.claims));
    let objects = [configuration].into_iter().chain(manifest::customizations(&args.name, &plan.stored));
    let documents: Result<Vec<_>, _> = objects.map(|object| serde_saphyr::to_string(&object)).collect();
    print(&documents?.join("---\n"))
}

impl WebhookConfigArgs {
    fn authorities(&self) -> Result<Vec<String>> {
        if self.ca_file.as_os_str() == "-" {
            return manifest::authorities(io::read_to_string(io::stdin())?.as_bytes());
        }
        manifest::authorities(&fs::read(&self.ca_file)?)
    }

    fn plan(&self, scripts: &Customizations) -> Result<Plan> {
        let has_secret_script = scripts.pairs().any(|pair| Pair::from(pair).is_named("v1/Secret"));
        if has_secret_script && self.kind.is_empty() && !self.webhook.include_secrets {
            warn("the scripts for Secret are not registered without --include-secrets");
        }
        let plan =
            Plan::new(scripts, &CustomKinds::default(), self.matrix.fixes.get(), self.fixed_only, |pair| {
                self.wants_kind(pair)
                    && (self.operation.is_empty() || self.operation.contains(&pair.operation))
                    && (!self.lua_only
                        || scripts.find(&pair.api_version, &pair.kind, pair.operation).is_some())
            });
        let hint = "`kinds` lists what answers, and --fixed-only=false claims what no fix changes";
        // A typo must not quietly leave a kind with Karmada.
        if let Some(kind) = self.kind.iter().find(|kind| !plan.pairs().any(|pair| pair.is_named(kind))) {
            bail!("with these flags nothing answers for the kind {kind:?}: {hint}");
        }
        ensure!(plan.pairs().next().is_some(), "these flags leave nothing to register: {hint}");
        Ok(plan)
    }

    fn wants_kind(&self, pair: &Pair) -> bool {
        self.kind.iter().any(|kind| pair.is_named(kind))
            || if pair.is_named("v1/Secret") { self.webhook.include_secrets } else { self.kind.is_empty() }
    }
}
