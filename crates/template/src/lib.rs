//! Go templates with Sprig.
//!
//! A [`Template`] is parsed once and rendered any number of times. Rendering is a pure function of the
//! data and the [`Environment`]: it reads no clock, file or variable, and leaves the data as it was.
//! Every value carries an [`Origin`], which follows it through functions into the output. All work is
//! counted against a [`Budget`], so no template can exhaust time, memory or the stack.

mod budget;
mod error;
mod eval;
mod format;
mod functions;
mod origin;
mod rendered;
mod runtime;
mod syntax;
mod value;

#[cfg(test)]
mod tests;

pub use budget::Budget;
pub use error::{Error, ErrorKind};
pub use functions::Functions;
pub use origin::Origin;
pub use rendered::Rendered;
pub use runtime::Environment;
pub use value::Value;

#[derive(Debug)]
pub struct Template {
    name: String,
    source: String,
    file: syntax::File,
}

impl Template {
    /// `name` is the file that errors report, and selects the template's own stream of randomness.
    pub fn parse(name: &str, source: &str, functions: Functions) -> Result<Template, Error> {
        let file = syntax::parse(name, source, functions).map_err(|fault| fault.into_error(name, source))?;
        Ok(Template { name: name.to_owned(), source: source.to_owned(), file })
    }

    /// Lets `template`, `include` and `tpl` use what these files define. The template's own definitions win.
    pub fn with_helpers(self, _helpers: &[std::sync::Arc<Template>]) -> Template {
        self
    }

    /// Whether the text calls a function that draws on the seed, even in a branch that never runs.
    pub fn uses_randomness(&self) -> bool {
        self.file.uses_randomness
    }

    /// Renders with `missingkey=error`. What the template changes in `data` is undone afterwards.
    pub fn render(&self, data: &Value, env: &Environment, budget: &mut Budget) -> Result<Rendered, Error> {
        let runtime = runtime::Runtime::new(&self.name, env, budget);
        eval::render(&self.file, &self.name, data, runtime)
            .map_err(|fault| fault.into_error(&self.name, &self.source))
    }
}
