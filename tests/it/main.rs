//! Davit as its users meet it: the binary, kubectl and a real API server.
//!
//! The tests share one sandbox. Each has a namespace, an operator and a controller process of its own.

// Helpers are test code too, but clippy only knows that of `#[test]` functions.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bad_input;
mod catalog;
mod commands;
mod corpus;
mod crashes;
mod day_two_commands;
mod deletion;
mod dialect;
mod objects;
mod offline;
mod plans;
mod promises;
mod real_node;
mod restarts;
mod sandbox;
mod schedules;
mod support;
