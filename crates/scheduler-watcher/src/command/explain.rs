//! `explain`: why a placement is, or is not, running on each cluster.

mod progress;
mod rows;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};
use hubside_core::{
    cli::one_stdin,
    client::Client,
    manifest,
    object::{Key, Object},
    source::objects_of,
};

use self::{progress::Progresses, rows::Explained};
use crate::{
    api::{Cluster, Kinds, MEMBER_CLUSTER, Placement, Policy, names::NameSet},
    cli::ExplainArgs,
    command::{
        input,
        output::{print_commands, warn},
        related::Related,
        remedy::Commands,
    },
    schedule::cycle::{self, Clusters},
};

/// The placement to explain.
struct Subject {
    object: Object<Placement>,
    related: Related,
    /// It is a file whose policy is not that of the placement on the hub.
    has_new_policy: bool,
}

pub(crate) async fn run(args: &ExplainArgs) -> Result<()> {
    let (subject, objects) = read(args).await?;
    // A file may hold only some of the clusters, so a bound one that it lacks need not be gone.
    let complete = objects.is_some() && args.clusters.is_none() && args.query.filename.is_empty();
    let (clusters_known, objects) = (objects.is_some(), objects.unwrap_or_default());
    input::warn_of_omitted_namespaces(&objects);

    let (placement, now) = (input::view(&subject.object)?, args.query.now());
    let mut followed = subject.related.follow(&subject.object.key, placement);
    for one in &mut followed.bound {
        one.obsolete |= subject.has_new_policy;
    }
    let clusters = Clusters::new(&objects, complete);
    let mut outcome = cycle::run(placement, &clusters, &followed.bound, now);
    let ranking = outcome
        .ranking
        .take()
        .unwrap_or_else(|| cycle::rank_the_rest(placement, &clusters, &outcome.kept, now));

    let commands = Commands { hub: &args.query.kubeconfig, related: &subject.related, now };
    let progresses =
        Progresses::new(&followed, &Clusters::new(&objects, complete).ignoring_leaving(), &commands);
    let explained = Explained::new(&followed, &outcome, &ranking, progresses);
    let mut rows: Vec<_> = objects.iter().map(|cluster| explained.row(cluster, now)).collect();
    if complete || !clusters_known {
        let mut others: BTreeSet<_> = cycle::names(&followed.bound);
        others.extend(followed.bindings().map(|(_, binding)| binding.cluster.clone()));
        others.retain(|name| !clusters_known || clusters.is_gone(name));
        rows.extend(others.into_iter().map(|name| explained.row_without_cluster(name, complete)));
    }
    args.query.output.print(&rows, |rows| explained.table(rows, now))?;
    print_commands(args.query.output, rows.iter().filter_map(|row| row.progress.command.as_deref()))?;

    if let Some(problem) = &outcome.problem {
        warn(&format!("the scheduler picks no cluster until the error on {} is mended", problem.cluster));
    }
    if let (Policy::Fixed(names), true) = (&*placement.policy, clusters_known) {
        let mut missing: Vec<_> =
            names.iter().filter(|name| objects.iter().all(|one| one.key.name != ***name)).collect();
        missing.sort_unstable();
        for name in missing {
            warn(&format!("clusterNames has {name}, and there is no such cluster"));
        }
    }
    Ok(())
}

/// The clusters are `None` if the user may not list them.
async fn read(args: &ExplainArgs) -> Result<(Subject, Option<Vec<Object<Cluster>>>)> {
    let (file, query) = (Path::new(&args.placement), &args.query);
    let named = [Some(file), args.clusters.as_deref(), query.bindings.as_deref()].into_iter().flatten();
    one_stdin(named.chain(query.filename.iter().map(AsRef::as_ref)))?;
    let given = query.bindings.as_deref().map(Related::from_file).transpose()?;
    if let Some(clusters) = &args.clusters {
        let subject = Subject::new(in_file(file)?, given.unwrap_or_default());
        return Ok((subject, Some(input::all_in(clusters, &[MEMBER_CLUSTER])?)));
    }

    let (draft, key) =
        (names_a_file(&args.placement)?.then(|| in_file(file)).transpose()?, Key::parse(&args.placement));
    if !query.filename.is_empty() {
        let documents = manifest::read(&query.filename)?;
        let mut all = objects_of(Kinds::of(&key).placement, &documents)?.into_iter();
        let object = draft.or_else(|| all.find(|one| one.key == key));
        let object = object.with_context(|| format!("the files have no placement {key}"))?;
        let clusters = Some(objects_of(MEMBER_CLUSTER, &documents)?).filter(|all| !all.is_empty());
        return Ok((Subject::new(object, Related::among(&documents)?), clusters));
    }

    let client = query.connect().await?;
    let subject = if let Some(draft) = draft {
        Subject::if_applied(&client, draft, given).await?
    } else {
        let hint = "name a ResourcePlacement as NAMESPACE/NAME, and a file as ./FILE";
        let found = input::get_placement(&client, &key).await?;
        let object = found
            .with_context(|| format!("the hub has no {} {key}; {hint}", Kinds::of(&key).placement.name))?;
        Subject::on_hub(&client, object, given).await?
    };
    Ok((subject, input::if_allowed(input::list_clusters(&client).await, input::NO_CLUSTERS)?))
}

/// Whether the argument is a file, and not the name of a placement. `new.json` could be either.
fn names_a_file(argument: &str) -> Result<bool> {
    let file = Path::new(argument);
    if input::placement_key(argument).is_some() {
        return Ok(file.is_file()
            && file.extension().is_some_and(|one| one == "json" || one == "yaml" || one == "yml"));
    }
    ensure!(
        file.exists() || argument == "-",
        "{argument:?} is not NAME or NAMESPACE/NAME, and there is no such file"
    );
    Ok(true)
}

fn in_file(path: &Path) -> Result<Object<Placement>> {
    input::one_in(path, &Kinds::BOTH.map(|kinds| kinds.placement))
}

impl Subject {
    fn new(object: Object<Placement>, related: Related) -> Self {
        Self { object, related, has_new_policy: false }
    }

    async fn on_hub(client: &Client, object: Object<Placement>, given: Option<Related>) -> Result<Self> {
        let related = match given {
            Some(related) => related,
            None => Related::of_placement(client, &object).await?,
        };
        Ok(Self::new(object, related))
    }

    /// A placement from a file, with the bindings of the one on the hub that it would replace.
    async fn if_applied(
        client: &Client,
        mut draft: Object<Placement>,
        given: Option<Related>,
    ) -> Result<Self> {
        let found = input::get_placement(client, &draft.key).await;
        let (mut related, mut listed, mut has_new_policy) = (Related::none(), NameSet::default(), false);
        if let Some(object) = input::if_allowed(found, "the placement is taken to be new")?.flatten() {
            let old = input::view(&object)?;
            // Any change but that of `numberOfClusters` makes a new policy snapshot.
            (listed, has_new_policy) = (old.selected.clone(), old.policy != input::view(&draft)?.policy);
            related = Self::on_hub(client, object, given).await?.related;
        }
        // Applying a file leaves the hub's status as it is.
        if let Ok(placement) = &mut draft.view {
            placement.selected = listed;
        }
        Ok(Self { object: draft, related, has_new_policy })
    }
}
