//! The package model, its checks, its schema and CRDs.
//!
//! [`Package::load`] turns files into a model whose references all resolve: every step's task, every
//! task's template and every trigger's plan exists. Only the loader knows a dialect's file format.

mod arguments;
mod bundle;
mod cel;
mod control;
mod crd;
mod generic;
mod kudo;
mod load;
mod lookup;
mod manifest;
mod model;
mod names;
mod observation;
mod operation;
mod parameter;
mod problem;
mod schema;
mod shared;
mod version;

pub use arguments::set_argument;
pub use bundle::*;
pub use control::*;
pub use crd::{definition, operation_definitions};
pub use generic::{Mismatch, TypedArgument, generic_settings};
pub use model::*;
pub use observation::*;
pub use operation::*;
pub use parameter::{ArgumentError, Generator, Parameter, ParameterType, parse_bool, text_of};
pub use problem::{Problem, nearest};
pub use shared::*;
pub use version::Version;

#[cfg(test)]
mod tests;
