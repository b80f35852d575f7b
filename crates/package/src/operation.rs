//! An operation: a plan that users run by making an object.

use crate::schema::Validation;
use crate::{Api, Output, Package, Parameter};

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
    /// Over all of its parameters.
    pub(crate) rules: Vec<Validation>,
}

impl Package {
    /// The operations that run this plan.
    pub fn operations_of<'a>(&'a self, plan: &'a str) -> impl Iterator<Item = &'a Operation> {
        self.operations.values().filter(move |operation| operation.plan == plan)
    }
}
