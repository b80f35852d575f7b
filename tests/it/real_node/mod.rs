//! Real pods, on the one-node cluster of ../shared/lab.

mod database;
mod exec;
mod http;
mod takeover;
mod webhook;
