//! The ClusterRoles that give access to an operator's instances and to each of its operations.

use davit_api::condition::{Verdict, clip, some_of};
use davit_api::{GroupKind, Object, Owner, marks};
use serde_json::{Value, json};

use super::publish::{Appraisal, api_of, crd_of, operation_crds};
use crate::{Action, Need, Outcome, Query, Verb, World};

const PURPOSE: &str = "roles";
const RBAC: &str = "rbac.authorization.k8s.io";
const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];

/// What is left to do about an operator's roles. Trouble with them holds up nothing but the Operator's removal.
#[derive(Default)]
pub(super) struct Review {
    pub writes: Vec<Action>,
    /// Whether any of its roles exists.
    pub remain: bool,
    /// No watch reports the end of these.
    pub problems: Vec<String>,
}

impl Review {
    pub fn tell(&self, mut verdict: Verdict) -> Verdict {
        if !self.problems.is_empty() {
            verdict.message = clip(&format!("{}; {}", verdict.message, some_of(&self.problems, 2)));
        }
        verdict
    }

    /// Each role gets one write in a pass, so that neither a refusal nor a webhook's edit makes a loop.
    fn write(&mut self, world: &World, action: Action) {
        match world.outcome(PURPOSE, &action.key) {
            None => self.writes.push(action.purpose(PURPOSE)),
            Some(Outcome::Done { .. }) => {
                self.problems.push(format!("{} does not stay as written", action.key))
            }
            Some(Outcome::Refused(fault)) => {
                let cause = fault.message.lines().next().unwrap_or_default();
                self.problems.push(format!("cannot write {}: {cause}", action.key));
            }
        }
    }
}

pub(super) fn review(
    world: &World,
    operator: Option<&Value>,
    versions: &[Appraisal],
) -> Result<Review, Need> {
    let mut review = Review::default();
    let Some(operator) = operator else { return Ok(review) };
    let wanted = match crd_of(world, operator.name())? {
        Some(crd) => wanted(world, operator, crd, versions)?,
        None if operator.is_terminating() => Vec::new(),
        None => return Ok(review),
    };
    let labels = [(marks::OPERATOR.into(), operator.name().into())].into();
    let query =
        Query { marked: true, optional: true, labels, ..Query::all(GroupKind::new(RBAC, "ClusterRole")) };
    let mut listed = world.list(&query)?;
    if let Some(fault) = world.denied.get(&query) {
        review.problems.push(format!("it has no ClusterRoles: {}", fault.message));
        return Ok(review);
    }
    let mark = Owner::operator(operator.name()).mark();
    let is_marked = |role: &Value| role.annotation(marks::OWNER) == Some(&mark);
    // Someone's copy under another name has the marks too.
    listed.retain(|role| {
        let level = role.name().rsplit(':').next().unwrap_or_default();
        is_marked(role)
            && ["viewer", "editor", "catalog"].contains(&level)
            && role.name() == name_of(operator.name(), role.label(marks::OPERATION), level)
    });
    review.remain = !listed.is_empty();
    for role in listed.into_iter().filter(|role| !role.is_terminating()) {
        if wanted.iter().all(|other| other.name() != role.name()) {
            review.write(world, Action::delete(role));
        }
    }

    world.require(&wanted.iter().map(Object::key).collect::<Vec<_>>(), Need::Objects)?;
    for role in wanted {
        let key = role.key();
        match world.object(&key)? {
            None => review.write(world, Action::new(key, Verb::Create(role))),
            Some(live) if !is_marked(live) => {
                review.problems.push(format!("{key} is someone else's, and is left as it is"));
            }
            Some(live) => repair(live, &role).into_iter().for_each(|action| review.write(world, action)),
        }
    }
    Ok(review)
}

/// Neither an operator's name nor an operation's has a colon.
fn name_of(operator: &str, operation: Option<&str>, level: &str) -> String {
    let parts: Vec<_> = ["davit", operator].into_iter().chain(operation).chain([level]).collect();
    parts.join(":")
}

fn aggregation_label(role: &str) -> String {
    format!("{RBAC}/aggregate-to-{role}")
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// No role writes a status, a PlanExecution or a PlanSchedule: each would be a way to run any operation. The kinds
/// come from the operator's own CRDs, so a kind that it was refused is in no role.
fn wanted(world: &World, operator: &Value, crd: &Value, versions: &[Appraisal]) -> Result<Vec<Value>, Need> {
    let name = operator.name();
    let role = |operation: Option<&str>, level: &str, part_of: Option<&str>, rules: &[&[Value]]| {
        let mut role =
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "rules": rules.concat()});
        role.set(&["metadata", "name"], name_of(name, operation, level));
        role.annotate(marks::OWNER, Owner::operator(name).mark());
        let labels = role.map_mut(&["metadata", "labels"]);
        labels.extend([(marks::MANAGED.into(), "true".into()), (marks::OPERATOR.into(), name.into())]);
        labels.extend(operation.map(|operation| (marks::OPERATION.into(), operation.into())));
        let part_of = part_of.filter(|_| operator["spec"]["aggregateRoles"] == true);
        labels.extend(part_of.map(|other| (aggregation_label(other), "true".into())));
        role
    };
    let api = api_of(crd);
    let mut view = vec![
        rule(&api.group, &[&api.plural], READ),
        rule(davit_api::GROUP, &["planexecutions", "planschedules"], READ),
    ];
    let mut edit = vec![rule(&api.group, &[&api.plural], WRITE)];
    if crd["spec"]["versions"][0]["subresources"]["scale"].is_object() {
        let scale = format!("{}/scale", api.plural);
        view.push(rule(&api.group, &[&scale], &["get"]));
        edit.push(rule(&api.group, &[&scale], &["update", "patch"]));
    }
    // Other Operators stay hidden, as they hold their administrators' arguments.
    let mut own = rule(davit_api::GROUP, &["operators"], &["get"]);
    own.set(&["resourceNames"], json!([name]));
    let catalog = [
        own,
        rule(davit_api::GROUP, &["operatorversions"], READ),
        rule(&GroupKind::crd().group, &["customresourcedefinitions"], READ),
    ];
    let mut roles = vec![
        role(None, "viewer", Some("view"), &[&view]),
        role(None, "editor", Some("edit"), &[&view, &edit]),
        role(None, "catalog", None, &[&catalog]),
    ];
    for (operation, crd) in operation_crds(world, name)? {
        let packages = versions.iter().filter_map(|(_, package)| package.as_ref().ok());
        let offered: Vec<_> = packages.filter_map(|package| package.operations.get(operation)).collect();
        // A CRD outlasts the versions that offered it, and a later one may give the operation another kind.
        let api = api_of(crd);
        if offered.iter().all(|other| other.api.crd_name() != crd.name()) {
            continue;
        }
        let [read, write] = [READ, WRITE].map(|verbs| [rule(&api.group, &[&api.plural], verbs)]);
        let editors = if offered.iter().any(|operation| operation.destructive) { "admin" } else { "edit" };
        for (level, part_of, own) in
            [("viewer", "view", read.to_vec()), ("editor", editors, [read, write].concat())]
        {
            match roles.iter_mut().find(|role| role.name() == name_of(name, Some(operation), level)) {
                Some(role) => role.set(&["rules"], [role.items(&["rules"]), &own].concat()),
                None => roles.push(role(Some(operation), level, Some(part_of), &[&view, &own])),
            }
        }
    }
    Ok(roles)
}

/// Others' labels stay, so that an administrator can aggregate a role into one of their own.
fn repair(live: &Value, wanted: &Value) -> Option<Action> {
    let mut patch = json!({});
    let aggregation = ["view", "edit", "admin"].map(aggregation_label);
    let labels = [marks::MANAGED, marks::OPERATOR, marks::OPERATION]
        .into_iter()
        .chain(aggregation.iter().map(String::as_str));
    let paths =
        labels.map(|label| vec!["metadata", "labels", label]).chain([vec!["rules"], vec!["aggregationRule"]]);
    for path in paths.filter(|path| live.at(path) != wanted.at(path)) {
        patch.set(&path, wanted.at(&path).clone());
    }
    (patch != json!({})).then(|| Action::patch(live, patch))
}
