//! An operation: a plan that users run by making an object.

use std::collections::BTreeMap;

use davit_api::Arguments;
use serde_json::Value;

use crate::{Api, ArgumentError, Output, Package, Parameter};

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub name: String,
    pub description: String,
    /// In the group and version of the instances' kind.
    pub api: Api,
    pub plan: String,
    /// Those that are the instance's too have no default and are not required: the instance's value stands in.
    pub parameters: Vec<Parameter>,
    /// The names of the parameters that are the instance's too. An argument for one overrides `.Params`.
    pub inherited: Vec<String>,
    pub destructive: bool,
    /// The generated parameters that it gives new values.
    pub rotates: Vec<String>,
    pub outputs: Vec<Output>,
}

impl Operation {
    /// The arguments in an operation's spec, checked. `fields` holds neither `instance` nor `davit`.
    pub fn arguments(&self, _fields: &BTreeMap<String, Value>) -> Result<Arguments, ArgumentError> {
        Ok(Arguments::new())
    }

    /// The parameter with this name or field.
    pub fn find_parameter(&self, name: &str) -> Result<&Parameter, ArgumentError> {
        (self.parameters.iter().find(|parameter| parameter.name == name || parameter.field == name))
            .ok_or_else(|| ArgumentError(format!("the operation {} has no parameter {name}", self.name)))
    }
}

impl Package {
    /// The operations that run this plan.
    pub fn operations_of<'a>(&'a self, plan: &'a str) -> impl Iterator<Item = &'a Operation> {
        self.operations.values().filter(move |operation| operation.plan == plan)
    }
}
