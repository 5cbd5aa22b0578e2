//! The binary, against a real API server and against files.
#![cfg(test)]

mod access;
mod files;
mod handover;
mod installing;
mod manual;
mod old_hub;
mod queries;
mod scene;
mod stale;
mod unreliable;
