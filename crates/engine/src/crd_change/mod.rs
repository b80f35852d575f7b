//! Whether a CRD can be changed without harm to the objects and clients that it has.

mod rules;
mod schema;

use davit_api::Object;
use serde_json::Value;

use schema::Comparison;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings {
    /// Changes that are never made.
    pub refused: Vec<String>,
    /// Changes that can lose data or invalidate objects, which an administrator may allow.
    pub overridable: Vec<String>,
    /// Changes whose effect is not known.
    pub warnings: Vec<String>,
}

/// Judges the change from `live`, as the API server returns it, to the manifest `wanted`. Only differences count,
/// so a fault that both have is no finding.
pub(crate) fn check(live: &Value, wanted: &Value) -> Findings {
    let mut findings = Findings::default();
    for (what, path) in [("scope", &["spec", "scope"][..]), ("kind", &["spec", "names", "kind"])] {
        let (old, new) = (live.text(path), wanted.text(path));
        if old != new {
            findings.refused.push(format!("the {what} changes from {old} to {new}"));
        }
    }
    let stored = live.items(&["status", "storedVersions"]);
    for name in stored.iter().filter_map(Value::as_str).filter(|name| version(wanted, name).is_none()) {
        findings.refused.push(format!("{name} is removed, but is in status.storedVersions"));
    }
    for old in versions(live) {
        let (name, served, stored) =
            (old.text(&["name"]), old["served"] == true, stored.contains(&old["name"]));
        let new = version(wanted, name);
        if served && new.map_or(!stored, |new| new["served"] != true) {
            findings.overridable.push(format!("{name} is no longer served"));
        }
        if let Some(new) = new.filter(|_| served || stored) {
            check_version(old, new, &mut findings);
        }
    }
    check_storage(live, wanted, &mut findings);
    check_rest(&live["spec"], &wanted["spec"], &mut findings);
    findings
}

fn versions(crd: &Value) -> &[Value] {
    crd.items(&["spec", "versions"])
}

fn version<'c>(crd: &'c Value, name: &str) -> Option<&'c Value> {
    versions(crd).iter().find(|version| version["name"] == name)
}

fn compare(old: &Value, new: &Value) -> Comparison {
    Comparison::of(&old["schema"]["openAPIV3Schema"], &new["schema"]["openAPIV3Schema"])
}

fn check_version(old: &Value, new: &Value, findings: &mut Findings) {
    let Comparison { removed, mut breaking, mut unclassified } = compare(old, new);
    breaking.extend(removed.iter().map(|path| format!("{path} is removed")));
    breaking.sort();
    let (had, has) = (&old["subresources"], &new["subresources"]);
    if had["status"].is_null() != has["status"].is_null() {
        let change = if had["status"].is_null() { "added" } else { "removed" };
        unclassified.push(format!("the status subresource is {change}"));
    }
    if !had["scale"].is_null() && !rules::same_setting(&had["scale"], &has["scale"]) {
        unclassified.push("the scale subresource changes".into());
    }
    for field in dropped(old, new, &["selectableFields"]) {
        unclassified.push(format!("{} is no longer selectable", field.text(&["jsonPath"])));
    }
    let name = old.text(&["name"]);
    findings.overridable.extend(breaking.iter().map(|finding| format!("{name}: {finding}")));
    findings.warnings.extend(unclassified.iter().map(|finding| format!("{name}: {finding}")));
}

/// With no webhook to convert it, an object keeps only the fields that the storage version has too.
fn check_storage(live: &Value, wanted: &Value, findings: &mut Findings) {
    let [Some(old), Some(new)] =
        [live, wanted].map(|crd| versions(crd).iter().find(|v| v["storage"] == true))
    else {
        return;
    };
    if old["name"] == new["name"] || strategy(&wanted["spec"]) != "None" {
        return;
    }
    let (from, to) = (old.text(&["name"]), new.text(&["name"]));
    for path in compare(old, new).removed {
        findings.overridable.push(format!("{from}: {path} is missing from {to}, the new storage version"));
    }
}

fn strategy(spec: &Value) -> &str {
    spec["conversion"]["strategy"].as_str().unwrap_or("None")
}

/// The conversion's settings as the server completes them, less the CA, which is often injected.
fn conversion(spec: &Value) -> Value {
    let mut webhook = spec["conversion"]["webhook"].clone();
    webhook.unset(&["clientConfig", "caBundle"]);
    if webhook["clientConfig"]["service"].is_object() {
        webhook.set_default(&["clientConfig", "service", "port"], 443);
    }
    webhook
}

fn check_rest(old: &Value, new: &Value, findings: &mut Findings) {
    let (from, to) = (strategy(old), strategy(new));
    if from != to {
        findings.warnings.push(format!("the conversion strategy changes from {from} to {to}"));
    } else if !rules::same_setting(&conversion(old), &conversion(new)) {
        findings.warnings.push("the conversion webhook changes".into());
    }
    if old["preserveUnknownFields"] == true && new["preserveUnknownFields"] != true {
        findings.overridable.push("unknown fields are no longer kept (spec.preserveUnknownFields)".into());
    }
    for list in ["shortNames", "categories"] {
        for name in dropped(old, new, &["names", list]) {
            findings.warnings.push(format!("{name} is removed from spec.names.{list}"));
        }
    }
}

/// The items of a list that `new` lacks.
fn dropped<'v>(old: &'v Value, new: &Value, path: &[&str]) -> Vec<&'v Value> {
    let kept = |item: &Value| new.items(path).iter().any(|other| rules::same_value(item, other));
    old.items(path).iter().filter(|item| !kept(item)).collect()
}

#[cfg(test)]
mod tests;
