//! Real pods, on the one-node cluster of ../shared/lab.

mod database;
mod exec;
mod http;
mod rotation;
mod takeover;
mod webhook;
