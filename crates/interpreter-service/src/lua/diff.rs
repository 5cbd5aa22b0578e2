//! The patch from the object that a script was given to the one that it returned.

use std::{collections::BTreeMap, fmt::Write};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{budget::Budget, from_json::Name};
use crate::api::{error::Error, patch::Patch};

type Members<'a> = BTreeMap<Name<'a>, &'a RawValue>;

/// Leaves alone what only the trip through Lua changed: null members, and integers beyond 2^53.
pub(super) fn diff(old: &RawValue, new: &RawValue, budget: &Budget) -> mlua::Result<Patch> {
    if !new.get().starts_with('{') || !parse::<Members>(new)?.get(&Name("kind".into())).is_some_and(is_text) {
        return Err(mlua::Error::runtime("the returned object has no kind"));
    }
    let mut differ = Differ { patch: Patch::default(), pointer: String::new(), budget };
    differ.compare(old, new)?;
    Ok(differ.patch)
}

fn is_text(value: &&RawValue) -> bool {
    value.get().starts_with('"') && value.get() != r#""""#
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> mlua::Result<T> {
    serde_json::from_str(json.get()).map_err(mlua::Error::runtime)
}

struct Differ<'a> {
    patch: Patch,
    pointer: String,
    budget: &'a Budget,
}

impl Differ<'_> {
    fn compare(&mut self, old: &RawValue, new: &RawValue) -> mlua::Result<()> {
        // Karmada sorts members as we do, so most of an object is never parsed here.
        if old.get() == new.get() {
            return Ok(());
        }
        self.budget.check_time()?;
        let same = match (old.get().as_bytes()[0], new.get().as_bytes()[0]) {
            (b'{', b'{') => return self.objects(parse(old)?, parse(new)?),
            (b'[', b'[') => {
                let (old, new): (Vec<_>, Vec<_>) = (parse(old)?, parse(new)?);
                if old.len() == new.len() {
                    return self.lists(&old, &new);
                }
                false
            }
            (b'"', b'"') => parse::<Value>(old)? == parse::<Value>(new)?,
            _ => old.get().parse::<f64>().is_ok_and(|number| new.get().parse() == Ok(number)),
        };
        if same { Ok(()) } else { self.step(|patch, at| patch.replace(at, new)) }
    }

    fn objects<'j>(&mut self, mut old: Members<'j>, new: Members<'j>) -> mlua::Result<()> {
        let parent = self.pointer.len();
        for (name, value) in new {
            self.point_at(parent, &name);
            match old.remove(&name) {
                Some(before) => self.compare(before, value)?,
                None => self.step(|patch, at| patch.add(at, value))?,
            }
        }
        for (name, _) in old.iter().filter(|(_, value)| value.get() != "null") {
            self.point_at(parent, name);
            self.step(Patch::remove)?;
        }
        Ok(())
    }

    fn lists(&mut self, old: &[&RawValue], new: &[&RawValue]) -> mlua::Result<()> {
        let parent = self.pointer.len();
        for (index, (before, after)) in old.iter().zip(new).enumerate() {
            self.pointer.truncate(parent);
            write!(self.pointer, "/{index}").map_err(mlua::Error::runtime)?;
            self.compare(before, after)?;
        }
        Ok(())
    }

    /// Each step repeats its whole pointer, so a small object can make a patch of any size.
    fn step(&mut self, write: impl FnOnce(&mut Patch, &str) -> Result<(), Error>) -> mlua::Result<()> {
        self.budget.check_time()?;
        write(&mut self.patch, &self.pointer).map_err(mlua::Error::runtime)?;
        let max_bytes = self.budget.json_bytes();
        if self.patch.json().is_some_and(|json| json.len() > max_bytes) {
            return Err(mlua::Error::runtime(format!("the patch is over {max_bytes} bytes")));
        }
        Ok(())
    }

    fn point_at(&mut self, parent: usize, Name(name): &Name) {
        self.pointer.truncate(parent);
        self.pointer.push('/');
        for character in name.chars() {
            match character {
                '~' => self.pointer.push_str("~0"),
                '/' => self.pointer.push_str("~1"),
                other => self.pointer.push(other),
            }
        }
    }
}
