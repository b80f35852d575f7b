//! What serves all instances of an operator, and what a package takes over from an earlier owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::adoption::Signature;
use davit_api::{GroupKind, Object};

use crate::{Bundle, Package, Text};

#[derive(Debug)]
pub struct ClusterResources {
    /// The same as a package of its own: the administrator's parameters, and a `deploy` with a step for each group.
    pub part: Arc<Package>,
    pub groups: Vec<Group>,
    pub requires: Vec<Requirement>,
    /// Whether a controller that has the package built in installs it, once the CRDs that it requires are there.
    pub auto_install: bool,
    /// Whether the instances' templates or rules read the outputs.
    pub is_read: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub bundle: Option<Bundle>,
    pub toggle: Option<Toggle>,
}

/// Turns a group on and off. The administrator's argument counts first, then each binding, then the default.
#[derive(Clone, Debug, PartialEq)]
pub struct Toggle {
    pub parameter: String,
    pub follows: Vec<Binding>,
}

/// A boolean in objects that are not Davit's.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub kind: GroupKind,
    /// Empty for any, like `name`.
    pub namespace: String,
    pub name: String,
    pub field: Vec<String>,
}

/// A CRD that someone else installs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub name: String,
    /// Those that it must serve.
    pub versions: Vec<String>,
}

/// An earlier owner. In a package `T` is a template; in a rendered plan, its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Predecessor<T = Text> {
    pub name: String,
    /// `Kind` or `Kind.group`. Empty for all.
    pub kinds: Vec<String>,
    /// What its objects have. `*` matches every value.
    pub marks: Marks<T>,
    /// The kind and name of an owner that its objects name.
    pub owner: Option<(String, T)>,
    /// Unless it is empty, its objects have one of these names.
    pub names: Vec<T>,
    pub strip: Strip,
    pub set: Marks<T>,
    pub field_managers: Vec<String>,
}

/// Values by key, under `labels` and `annotations`.
pub type Marks<T> = BTreeMap<(&'static str, String), T>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strip {
    /// As the keys of [`Marks`].
    pub marks: Vec<(&'static str, String)>,
    pub finalizers: Vec<String>,
}

impl<T> Predecessor<T> {
    pub fn covers(&self, (group, kind): (&str, &str)) -> bool {
        let is_it = |name: &String| name == kind || name.split_once('.') == Some((kind, group));
        self.kinds.is_empty() || self.kinds.iter().any(is_it)
    }
}

impl Predecessor<String> {
    pub fn matches(&self, object: &serde_json::Value) -> bool {
        let by_name_alone = self.marks.is_empty() && self.owner.is_none();
        self.covers(object.type_name())
            && (self.names.is_empty() || self.names.iter().any(|name| name == object.name()))
            && (by_name_alone || self.signature().matches(object))
    }

    pub fn signature(&self) -> Signature {
        let section = |name| {
            let marks = self.marks.iter().filter(|((section, _), _)| *section == name);
            marks.map(|((_, key), value)| (key.clone(), value.clone())).collect()
        };
        let (name, owner) = (self.name.clone(), self.owner.clone());
        Signature { name, labels: section("labels"), annotations: section("annotations"), owner }
    }
}

impl ClusterResources {
    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }

    /// Each bundle, with its group's name.
    pub fn bundles(&self) -> impl Iterator<Item = (&str, &Bundle)> {
        self.groups.iter().filter_map(|group| Some((group.name.as_str(), group.bundle.as_ref()?)))
    }
}
