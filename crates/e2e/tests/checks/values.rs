//! No value is dead, and no flag lacks a value.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use hubside_e2e::Binaries;
use hubside_e2e::chart::values::{own_part, settings, shared_part, sharing};
use hubside_e2e::chart::{CHARTS, Chart, items, objects, only, text};
use hubside_e2e::program::output;
use hubside_testhub::tools::HELM;
use hubside_testhub::{Scratch, With, command, docs};
use serde_json::{Value, json};

/// The webhook's chart always gives `--url`, as Karmada would look a Service up in its own API server.
const WITHOUT_VALUE: [&str; 2] = ["--help", "--service"];

/// Values, and what a chart makes of them.
struct Sample {
    values: Value,
    objects: Vec<Value>,
}

#[test]
fn each_value_has_an_effect_and_each_flag_a_value() -> Result<()> {
    let (binaries, mut count) = (Binaries::under_test(), 0);
    for chart in CHARTS {
        let read = |file| {
            let values = serde_saphyr::from_str(&fs::read_to_string(file)?)?;
            Ok(Sample { objects: render(chart, &values)?, values })
        };
        let samples = chart.samples()?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        flags_are_set(chart, &samples, &binaries)?;

        let mut parts = vec![own_part(chart)?];
        for (name, _) in sharing().iter().filter(|(_, charts)| charts[0] == chart) {
            parts.push(shared_part(name)?);
        }
        for setting in settings(&parts.concat())? {
            let name = setting.path.join(".");
            let matters = matters(chart, &setting.path, &samples);
            ensure!(matters, "{name} changes nothing in any file of charts/{}/ci", chart.name);
            count += 1;
        }
    }
    println!("{count} values have an effect");
    Ok(())
}

/// The objects and the notes, without the keys of generated certificates, which differ each time.
fn render(chart: Chart, values: &Value) -> Result<Vec<Value>> {
    let folder = Scratch::new()?;
    let file = folder.write("values.json", values.to_string())?;
    let mut helm = command(HELM.path()?);
    helm.args(["install", "--dry-run=client", "--output=json", chart.name]).arg(chart.folder());
    let release: Value = serde_json::from_str(&output(helm.arg("--values").arg(file))?)?;
    let without_keys = |object: Value| {
        let has_ca = object["data"]["ca.crt"].is_string() && values["certificate"]["caBundle"].is_null();
        if object["kind"] == "Secret" || has_ca { object.with(json!({ "data": null })) } else { object }
    };
    let manifests: Vec<_> =
        items(&release["hooks"]).chain([&release]).map(|part| text(&part["manifest"])).collect();
    let rendered = objects(&manifests.join("\n---\n"))?.into_iter().map(without_keys);
    Ok(rendered.chain([release["info"]["notes"].clone()]).collect())
}

/// Whether some sample comes out differently, or not at all, without the value.
fn matters(chart: Chart, path: &[String], samples: &[Sample]) -> bool {
    let removal = path.iter().rev().fold(Value::Null, |inner, key| json!({ key: inner }));
    let pointer = format!("/{}", path.join("/"));
    samples.iter().filter(|sample| sample.values.pointer(&pointer).is_some()).any(|sample| {
        !render(chart, &sample.values.clone().with(removal.clone()))
            .is_ok_and(|other| other == sample.objects)
    })
}

fn flags_are_set(chart: Chart, samples: &[Sample], binaries: &Binaries) -> Result<()> {
    let (mut subcommand, mut set) = ("", BTreeSet::new());
    for sample in samples {
        let args = &only(&sample.objects, "Deployment")?["spec"]["template"]["spec"]["containers"][0]["args"];
        subcommand = text(&args[0]);
        set.extend(items(args).filter_map(|arg| Some(text(arg).split_once('=')?.0.to_owned())));
        // The flags are parsed, and their values checked, before --help is reached.
        docs::help(binaries.path(chart.name), &items(args).map(text).collect::<Vec<_>>())?;
    }
    let help = docs::help(binaries.path(chart.name), &[subcommand])?;
    let flags =
        help.lines().filter_map(docs::declared_flag).filter(|flag| !WITHOUT_VALUE.contains(&flag.as_str()));
    docs::compare(&format!("charts/{}", chart.name), &set, &flags.collect())
}
