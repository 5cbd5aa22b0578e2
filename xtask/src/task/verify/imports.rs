//! No two modules import each other, directly or through others, unless one is the other's parent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use hubside_testhub::workspace;

/// Such as `install::confirm`. The crate's root is empty.
type Module = Vec<String>;

pub(super) fn check() -> Result<()> {
    let crates = workspace::root().join("crates").read_dir()?.map(|entry| entry.map(|entry| entry.path()));
    let mut circles = Vec::new();
    for folder in crates.chain([Ok(workspace::root().join("xtask"))]) {
        let (src, mut sources) = (folder?.join("src"), BTreeMap::new());
        read_modules(&src, &Vec::new(), &mut sources)?;
        circles.extend(
            find_circle(&sources).map(|circle| format!("{}: {}", src.display(), circle.join(" -> "))),
        );
    }
    ensure!(circles.is_empty(), "these import each other:\n{}", circles.join("\n"));
    Ok(())
}

fn read_modules(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if ["lib", "main", "fuzz"].contains(&name.as_str()) || name.ends_with("tests") {
            continue;
        }
        let module = [parent.as_slice(), &[name]].concat();
        if path.is_dir() {
            read_modules(&path, &module, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, fs::read_to_string(&path)?);
        }
    }
    Ok(())
}

fn find_circle(sources: &BTreeMap<Module, String>) -> Option<Vec<String>> {
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, source) in sources {
        for path in imported_paths(module, source) {
            let path = resolve_reexport(path, sources);
            let target =
                (1..=path.len()).rev().map(|length| &path[..length]).find(|it| sources.contains_key(*it));
            if let Some(target) =
                target.filter(|target| !module.starts_with(target) && !target.starts_with(module))
            {
                imports.entry(module.join("::")).or_default().insert(target.join("::"));
            }
        }
    }
    // Once the modules that import nothing are taken out, over and over, each that is left leads to a circle.
    while let Some(leaf) =
        imports.iter().find(|(_, targets)| !targets.iter().any(|it| imports.contains_key(it)))
    {
        imports.remove(&leaf.0.clone());
    }
    let mut trail = vec![imports.keys().next()?.clone()];
    loop {
        let next = imports[trail.last()?].iter().find(|target| imports.contains_key(*target))?.clone();
        if let Some(start) = trail.iter().position(|module| *module == next) {
            return Some([&trail[start..], &[next]].concat());
        }
        trail.push(next);
    }
}

/// A crate's root may re-export the modules of its folders, so that `client` stands for `hub::client`.
fn resolve_reexport(path: Module, sources: &BTreeMap<Module, String>) -> Module {
    let is_at_root = path.is_empty() || sources.keys().any(|module| module.first() == path.first());
    match sources.keys().find(|module| !is_at_root && module.get(1) == path.first()) {
        Some(module) => [&module[..1], &path].concat(),
        None => path,
    }
}

/// Each path that starts with `crate::` or `super::`, from the crate's root. Comments and tests are left out.
fn imported_paths(module: &Module, source: &str) -> Vec<Module> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let spaced = ["::", "{", "}", ",", ";", "(", ")", "<", ">", "&", "[", "]"]
        .iter()
        .fold(code.join("\n"), |code, mark| code.replace(mark, &format!(" {mark} ")));
    let (mut tokens, mut paths) = (spaced.split_whitespace().peekable(), Vec::new());
    while let Some(token) = tokens.peek() {
        if ["crate", "super"].contains(token) {
            read_tree(&mut tokens, module.clone(), &mut paths);
        } else {
            tokens.next();
        }
    }
    paths
}

/// Reads `a::{b, c::d}`, and adds each of its paths, below `base`.
fn read_tree<'a>(
    tokens: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
    mut base: Module,
    paths: &mut Vec<Module>,
) {
    match tokens.next() {
        Some("crate") => base.clear(),
        Some("super") => drop(base.pop()),
        Some("{") => {
            while tokens.next_if_eq(&"}").is_none() && tokens.peek().is_some() {
                read_tree(tokens, base.clone(), paths);
                tokens.next_if_eq(&",");
            }
            return;
        }
        name => base.extend(name.map(str::to_owned)),
    }
    if tokens.next_if_eq(&"::").is_some() { read_tree(tokens, base, paths) } else { paths.push(base) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circle(files: &[(&str, &str)]) -> Option<String> {
        let source =
            |(name, text): &(&str, &str)| (name.split('/').map(String::from).collect(), (*text).to_owned());
        find_circle(&files.iter().map(source).collect()).map(|circle| circle.join(" "))
    }

    #[test]
    fn a_circle_is_found_through_braces_and_other_modules() {
        let files = [
            ("a", "use crate::{x, b::{c::C}};"),
            ("b/c", "use super::d;"),
            ("b/d", "f(crate::a::g())"),
            ("x", ""),
        ];
        assert_eq!(circle(&files).as_deref(), Some("a b::c b::d a"));
    }

    #[test]
    fn a_parent_a_comment_and_a_test_make_no_circle() {
        let a = "use crate::b::c;\npub(crate) fn f() {}";
        let c = "use super::B;\n/// See [`crate::a`].\n#[cfg(test)]\nmod tests { use crate::a; }";
        assert_eq!(circle(&[("a", a), ("b", "use crate::b::c::C;"), ("b/c", c)]), None);
    }
}
