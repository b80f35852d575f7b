//! The package model, its checks, its schema and CRDs.
//!
//! [`Package::load`] turns files into a model whose references all resolve: every step's task, every
//! task's template and every trigger's plan exists. Only the loader knows a dialect's file format.

mod crd;
mod kudo;
mod manifest;
mod model;
mod names;
mod parameter;
mod problem;
mod reader;
mod version;

pub use crd::definition;
pub use model::*;
pub use parameter::{ArgumentError, Parameter, ParameterType, parse_bool, text_of};
pub use problem::{Problem, nearest};
pub use version::Version;

#[cfg(test)]
mod tests;
