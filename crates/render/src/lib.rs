//! From a run's inputs to Kubernetes objects.
//!
//! [`render`] is a pure function: the same package and [`Context`] give the same objects, byte for byte.
//! A whole plan is rendered at once, so a fault in its last step is found before its first is applied.

mod child;
mod context;
mod documents;
mod fields;
pub mod kinds;
mod plan;
mod prepare;
mod scope;
mod shared;
mod steps;
mod tidy;
mod translate;
mod work;

pub use context::{Context, Earlier, Form, Situation};
pub use fields::remove_field;
pub use plan::{RenderError, render, render_in};
pub use scope::Scope;
pub use work::{Check, Command, Manifest, RandomField, RenderedPlan, Work};

#[cfg(test)]
mod situation_tests;
#[cfg(test)]
mod tests;
