//! The binary, against a real API server and against files.
#![cfg(test)]

mod access;
mod files;
mod handover;
mod holds;
mod installing;
mod limit;
mod manual;
mod offline;
mod old_hub;
mod outages;
mod policies;
mod queries;
mod restore;
mod rollout;
mod rollout_command;
mod scene;
mod shards;
mod slow;
mod stale;
mod steering;
mod unreliable;
mod upgrade;
