//! Davit as its users meet it: the binary, kubectl and a real API server.
//!
//! The tests share one sandbox. Each has a namespace, an operator and a controller process of its own.

// Helpers are test code too, but clippy only knows that of `#[test]` functions.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod admission;
mod adoption;
mod archives;
mod bad_input;
mod bridge;
mod bundles;
mod catalog;
mod cluster_resources;
mod commands;
mod corpus;
mod crashes;
mod database;
mod day_two_commands;
mod deletion;
mod dialect;
mod drift;
mod failures;
mod instancetypes;
mod migrate;
mod objects;
mod offline;
mod operations;
mod plans;
mod promises;
mod real_node;
mod restarts;
mod restore;
mod sandbox;
mod schedules;
mod secrets;
mod support;
mod takeover;
mod tasks;
mod third_party;
mod tutorial;
mod volumes;
mod webhook;
