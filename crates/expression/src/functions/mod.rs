//! The table of functions.

mod convert;
pub(crate) mod list;
mod measure;
pub(crate) mod pattern;
mod text;
mod time;

use std::ops::RangeInclusive;

use crate::meter::Meter;
use crate::value::Value;

/// The target of a method is its first argument.
type Body = for<'a> fn(&[Value<'a>], &mut Meter) -> Outcome<'a>;
type Outcome<'a> = Result<Value<'a>, Failure>;

enum Failure {
    /// The function does not take arguments of these types.
    Types,
    Cause(String),
}

impl<T: Into<String>> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self::Cause(cause.into())
    }
}

pub(crate) struct Function {
    pub(crate) name: &'static str,
    global: bool,
    method: bool,
    /// Counting a method's target.
    arguments: RangeInclusive<usize>,
    body: Body,
}

const fn global(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, global: true, method: false, arguments, body }
}

const fn method(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, global: false, method: true, arguments, body }
}

const fn either(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, global: true, method: true, arguments, body }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    [convert::TABLE, list::TABLE, measure::TABLE, pattern::TABLE, text::TABLE, time::TABLE]
        .into_iter()
        .flatten()
}

impl Function {
    pub(crate) fn check(&self, has_target: bool, count: usize) -> crate::Result<()> {
        let (name, target) = (self.name, usize::from(has_target));
        match has_target {
            true if !self.method => Err(format!("{name} is written {name}(x), not x.{name}()")),
            false if !self.global => Err(format!("{name} is written x.{name}(), not {name}(x)")),
            _ if self.arguments.contains(&(count + target)) => Ok(()),
            _ => {
                let wanted = match (self.arguments.start() - target, self.arguments.end() - target) {
                    (1, 1) => "1 argument".into(),
                    (least, most) if least == most => format!("{least} arguments"),
                    (least, most) => format!("{least} to {most} arguments"),
                };
                Err(format!("{name} takes {wanted}, not {count}"))
            }
        }
    }

    /// Pays for one reading of each text. A function pays for anything more itself.
    pub(crate) fn call<'a>(&self, arguments: &[Value<'a>], meter: &mut Meter) -> crate::Result<Value<'a>> {
        meter.bytes(arguments.iter().map(Value::weight).sum())?;
        let name = self.name.trim_end_matches('_');
        (self.body)(arguments, meter).map_err(|failure| match failure {
            Failure::Cause(cause) => format!("{name}: {cause}"),
            Failure::Types => {
                let kinds: Vec<_> = arguments.iter().take(4).map(Value::kind).collect();
                format!("{name} does not apply to {}", kinds.join(", "))
            }
        })
    }
}

fn text_of<'v>(value: &'v Value) -> Result<&'v str, Failure> {
    match value {
        Value::Text(text) => Ok(text),
        _ => Err(Failure::Types),
    }
}

/// An optional count of things to do, where a negative one means all.
fn limit_of(value: Option<&Value>) -> Result<usize, Failure> {
    match value {
        None => Ok(usize::MAX),
        Some(Value::Int(limit)) => Ok((*limit).try_into().unwrap_or(usize::MAX)),
        Some(_) => Err(Failure::Types),
    }
}

/// A position from 0 to `most`.
fn place_of(value: &Value, most: usize) -> Result<usize, Failure> {
    let Value::Int(index) = *value else { return Err(Failure::Types) };
    let place = usize::try_from(index).ok().filter(|place| *place <= most);
    place.ok_or_else(|| format!("the index {index} is out of range").into())
}
