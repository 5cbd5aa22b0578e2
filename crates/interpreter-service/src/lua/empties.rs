//! Lua has one empty table for both `{}` and `[]`. The objects that went in say which comes out.

use std::{collections::HashMap, fmt};

/// The member names that lead to a value. List indexes are left out.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Path(Vec<u8>);

impl Path {
    /// No UTF-8 text has this byte.
    const SEPARATOR: u8 = 0xff;

    /// Goes into a member, and gives the mark by which to [`Self::leave`] it.
    pub(super) fn enter(&mut self, name: &str) -> usize {
        let mark = self.0.len();
        self.0.push(Self::SEPARATOR);
        self.0.extend_from_slice(name.as_bytes());
        mark
    }

    pub(super) fn leave(&mut self, mark: usize) {
        self.0.truncate(mark);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("the top level");
        }
        let mut names = self.0.split(|&byte| byte == Self::SEPARATOR).skip(1);
        names.try_for_each(|name| write!(f, ".{:.64}", String::from_utf8_lossy(name)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Empty {
    List,
    /// Wins where both were seen.
    Object,
}

impl Empty {
    pub(super) fn json(self) -> &'static [u8] {
        match self {
            Self::List => b"[]",
            Self::Object => b"{}",
        }
    }
}

/// Where the reference objects have an empty list or object.
#[derive(Default)]
pub(super) struct Empties {
    seen: HashMap<Path, Empty>,
    bytes: usize,
}

impl Empties {
    /// What the map spends on a path besides its text.
    const ENTRY_BYTES: usize = 64;

    pub(super) fn record(&mut self, path: &Path, empty: Empty, max_bytes: usize) -> Result<(), &'static str> {
        if let Some(seen) = self.seen.get_mut(path) {
            *seen = empty.max(*seen);
            return Ok(());
        }
        self.bytes += path.0.len() + Self::ENTRY_BYTES;
        if self.bytes > max_bytes {
            return Err("the object has too many empty members");
        }
        self.seen.insert(path.clone(), empty);
        Ok(())
    }

    /// What an empty table at `path` becomes, or `None` if it is removed.
    pub(super) fn at(&self, path: &Path) -> Option<Empty> {
        self.seen.get(path).copied()
    }
}
