//! `explain`: why a placement is, or is not, on each cluster.

mod rows;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hubside_core::{
    cli::one_stdin,
    client::Client,
    manifest,
    object::{Key, Object},
    source::objects_of,
};

use self::rows::Explained;
use crate::{
    api::{CLUSTER_PLACEMENT, Kinds, MEMBER_CLUSTER, Placement, Policy, RESOURCE_PLACEMENT, names::NameSet},
    cli::ExplainArgs,
    command::{bindings::Bindings, input, output::warn},
    schedule::cycle::{self, Bound, Clusters},
};

/// The placement to explain, and where it is bound.
struct Subject {
    object: Object<Placement>,
    bound: Vec<Bound>,
    /// Whether `bound` comes from bindings, and not from the status.
    bindings_known: bool,
}

pub(crate) async fn run(args: &ExplainArgs) -> Result<()> {
    let file = Path::new(&args.placement);
    let named = [Some(file), args.clusters.as_deref(), args.query.bindings.as_deref()].into_iter().flatten();
    one_stdin(named.chain(args.query.filename.iter().map(AsRef::as_ref)))?;
    let given = args.query.bindings.as_deref().map(Bindings::from_file).transpose()?;
    let (subject, objects) = if let Some(clusters) = &args.clusters {
        (
            Subject::new(in_file(file)?, &given.unwrap_or_default())?,
            input::all_in(clusters, &[MEMBER_CLUSTER])?,
        )
    } else if !args.query.filename.is_empty() {
        let documents = manifest::read(&args.query.filename)?;
        let object = if names_a_file(&args.placement)? {
            in_file(file)?
        } else {
            let key = Key::parse(&args.placement);
            let mut all = objects_of(Kinds::of(&key).placement, &documents)?.into_iter();
            all.find(|one| one.key == key).with_context(|| format!("the files have no placement {key}"))?
        };
        (Subject::new(object, &Bindings::among(&documents)?)?, objects_of(MEMBER_CLUSTER, &documents)?)
    } else {
        let draft = names_a_file(&args.placement)?.then(|| in_file(file)).transpose()?;
        let client = args.query.connect().await?;
        let subject = match draft {
            Some(draft) => Subject::if_applied(&client, draft, given).await?,
            None => Subject::on_hub(&client, &Key::parse(&args.placement), given).await?,
        };
        (subject, input::list_clusters(&client).await?)
    };
    input::warn_of_omitted_namespaces(&objects);

    let (placement, now) = (input::view(&subject.object)?, args.query.now());
    // A file may hold only some of the clusters, so a bound one that it lacks need not be gone.
    let clusters = Clusters::new(&objects, args.clusters.is_none() && args.query.filename.is_empty());
    let mut outcome = cycle::run(placement, &clusters, &subject.bound, now);
    let ranking = outcome
        .ranking
        .take()
        .unwrap_or_else(|| cycle::rank_the_rest(placement, &clusters, &outcome.kept, now));
    let explained = Explained::new(placement, &subject.bound, subject.bindings_known, &outcome, &ranking);
    let rows: Vec<_> = objects.iter().map(|cluster| explained.row(cluster, now)).collect();
    args.query.output.print(&rows, |rows| explained.table(rows))?;

    if let Some(problem) = &outcome.problem {
        warn(&format!("the scheduler picks no cluster until the error on {} is mended", problem.cluster));
    }
    if let Policy::Fixed(names) = &*placement.policy {
        let mut missing: Vec<_> =
            names.iter().filter(|name| objects.iter().all(|one| one.key.name != ***name)).collect();
        missing.sort_unstable();
        for name in missing {
            warn(&format!("clusterNames has {name}, and there is no such cluster"));
        }
    }
    Ok(())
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
    input::one_in(path, &[CLUSTER_PLACEMENT, RESOURCE_PLACEMENT])
}

impl Subject {
    fn new(object: Object<Placement>, bindings: &Bindings) -> Result<Self> {
        let bound = bindings.of(&object.key, input::view(&object)?);
        Ok(Self { bindings_known: bindings.are_known(&object.key), object, bound })
    }

    async fn with_bindings(
        client: &Client,
        object: Object<Placement>,
        given: Option<Bindings>,
    ) -> Result<Self> {
        let bindings = match given {
            Some(bindings) => bindings,
            None => Bindings::of_placement(client, &object.key).await?,
        };
        Self::new(object, &bindings)
    }

    async fn on_hub(client: &Client, key: &Key, given: Option<Bindings>) -> Result<Self> {
        let hint = "name a ResourcePlacement as NAMESPACE/NAME, and a file as ./FILE";
        let found = input::get_placement(client, key).await?;
        let object = found
            .with_context(|| format!("the hub has no {} {key}; {hint}", Kinds::of(key).placement.name))?;
        Self::with_bindings(client, object, given).await
    }

    /// A placement from a file, with the bindings of the one on the hub that it would replace.
    async fn if_applied(
        client: &Client,
        mut draft: Object<Placement>,
        given: Option<Bindings>,
    ) -> Result<Self> {
        let found = input::if_allowed(
            input::get_placement(client, &draft.key).await,
            "the placement is taken to be new",
        )?;
        let (mut listed, mut bound, mut bindings_known) = (NameSet::default(), Vec::new(), true);
        if let Some(object) = found.flatten() {
            let current = Self::with_bindings(client, object, given).await?;
            let old = input::view(&current.object)?;
            (listed, bound, bindings_known) = (old.selected.clone(), current.bound, current.bindings_known);
            // Any change but that of `numberOfClusters` makes a new policy snapshot.
            if old.policy != input::view(&draft)?.policy {
                for one in &mut bound {
                    one.obsolete = true;
                }
            }
        }
        // Applying a file leaves the hub's status as it is.
        if let Ok(placement) = &mut draft.view {
            placement.selected = listed;
        }
        Ok(Self { object: draft, bound, bindings_known })
    }
}
