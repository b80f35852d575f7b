//! What a package reads of the objects beside its instance, and what it says of them in status.

use davit_api::GroupKind;

use crate::{Output, Rule};

/// One entry of `references`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relation {
    pub name: String,
    /// Without one, the reference is its `value` alone.
    pub source: Option<(Family, Pick)>,
    pub optional: bool,
    pub value: Option<Rule>,
    pub fault: Option<Rule>,
    pub watch: bool,
    pub remember: bool,
}

/// The objects among which a reference looks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Family {
    Instances { operator: String },
    Kind(GroupKind),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// Gives a name, or a list of them.
    Named(Rule),
    Where(Rule),
}

/// A Wait task for the objects of a reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Await {
    pub reference: String,
    pub until: Rule,
    pub fail_when: Option<Rule>,
}

/// What a package adds to an instance's status beside `outputs`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub fields: Vec<Output>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub kind: String,
    pub holds: Rule,
    pub reason: Option<Rule>,
    pub message: Option<Rule>,
}
