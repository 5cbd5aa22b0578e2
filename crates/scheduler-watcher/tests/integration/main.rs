//! The binary, on files and on a real hub.
#![cfg(test)]

mod api;
mod bindings;
mod commands;
mod failover;
mod faults;
mod follow;
mod leaving;
mod limits;
mod manual;
mod mending;
mod openapi;
mod preview;
mod support;
