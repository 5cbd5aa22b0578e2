//! Keeps a replica from serving a certificate before Karmada trusts its CA.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::manifest;

type Authorities = BTreeSet<String>;

pub(crate) struct Trust {
    file: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What the file held when the certificate in use was loaded, and what it held last.
    served: Authorities,
    next: Authorities,
    /// `None` while nothing is registered, so that any certificate will do.
    trusted: Option<Authorities>,
}

impl Trust {
    pub(crate) fn open(file: PathBuf) -> Result<Self> {
        let trust = Self { file, state: Mutex::default() };
        let served = trust.read()?;
        *trust.state.lock() = State { next: served.clone(), served, trusted: None };
        Ok(trust)
    }

    fn read(&self) -> Result<Authorities> {
        let read = fs::read(&self.file).map_err(Into::into).and_then(|pem| manifest::authorities(&pem));
        Ok(read.with_context(|| format!("reading {}", self.file.display()))?.into_iter().collect())
    }

    /// Whether the certificate that is now in the files may be served. It blocks on the CA's file.
    pub(crate) fn may_switch(&self) -> bool {
        let next = self
            .read()
            .inspect_err(|error| tracing::error!(error = format!("{error:#}"), "cannot reload the CA"));
        let Ok(next) = next else { return false };
        let mut state = self.state.lock();
        let is_trusted = state.trusted.as_ref().is_none_or(|trusted| next.is_subset(trusted));
        if is_trusted {
            state.served.clone_from(&next);
        }
        state.next = next;
        is_trusted
    }

    pub(super) fn offer(&self) -> Authorities {
        let state = self.state.lock();
        &state.served | &state.next
    }

    /// Notes what Karmada trusts, and tells whether that covers the certificate in use.
    pub(super) fn observe(&self, trusted: Option<Authorities>) -> bool {
        let mut state = self.state.lock();
        state.trusted = trusted;
        state.trusted.as_ref().is_none_or(|trusted| state.served.is_subset(trusted))
    }
}
