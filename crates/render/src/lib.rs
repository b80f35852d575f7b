//! From a run's inputs to Kubernetes objects.
//!
//! [`render`] is a pure function: the same package and [`Context`] give the same objects, byte for byte.
//! A whole plan is rendered at once, so a fault in its last step is found before its first is applied.

mod context;
mod documents;
mod fields;
pub mod kinds;
mod plan;
mod prepare;
mod tidy;
mod translate;

pub use context::{Context, Form};
pub use fields::remove_field;
pub use plan::{Manifest, RenderError, RenderedPlan, Work, render};

#[cfg(test)]
mod tests;
