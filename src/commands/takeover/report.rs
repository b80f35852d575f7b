//! The report of a dry run, as text.

use davit_admin::takeover::{InstanceReport, Manager, PackageReport, Survey, Webhook};

use crate::output;

fn manager(manager: &Manager) -> String {
    format!("{} in {}", if manager.blocker().is_some() { "running" } else { "stopped" }, manager.namespace)
}

fn list(items: impl Iterator<Item = String>, none: &str) -> String {
    Some(items.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()).unwrap_or(none.into())
}

fn section(header: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        output::result("");
        output::table(header, rows);
    }
}

fn package(it: &PackageReport) -> Vec<String> {
    let import = it.problem.as_deref().unwrap_or("yes");
    [&it.namespace, &it.name, &it.operator, &it.version, &it.instances.to_string(), import]
        .map(Into::into)
        .into()
}

fn instance(it: &InstanceReport) -> Vec<String> {
    let (state, twin) = (format!("{:?}", it.state), it.twin.as_deref().unwrap_or("-"));
    [&it.namespace, &it.name, state.as_str(), twin, &it.note].map(Into::into).into()
}

fn objects(it: &InstanceReport) -> impl Iterator<Item = Vec<String>> {
    (it.objects.iter())
        .map(|object| vec![it.namespace.clone(), it.name.clone(), object.key.to_string(), object.role.into()])
}

pub fn show(survey: &Survey) {
    let copy = Webhook::copy();
    let copy = format!("the ConfigMap {}/{}", copy.namespace, copy.name);
    let webhook = match survey.webhook {
        Webhook::Present => format!("to be saved in {copy}, and deleted"),
        Webhook::Saved => format!("deleted, and saved in {copy}"),
        Webhook::Absent => "not installed".into(),
    };
    let namespaces =
        survey.namespaces.iter().map(|it| it.name.clone() + if it.named { " (already)" } else { "" });
    output::result(format_args!(
        "KUDO's manager:      {}",
        list(survey.managers.iter().map(manager), "not installed")
    ));
    output::result(format_args!("KUDO's webhook:      {webhook}"));
    output::result(format_args!("Namespaces to trust: {}", list(namespaces, "none")));

    let header = ["NAMESPACE", "OPERATORVERSION", "OPERATOR", "VERSION", "INSTANCES", "IMPORT"];
    section(&header, survey.packages.iter().map(package).collect());
    section(
        &["NAMESPACE", "INSTANCE", "OBJECT", "ROLE"],
        survey.instances.iter().flat_map(objects).collect(),
    );
    section(
        &["NAMESPACE", "INSTANCE", "STATE", "TWIN", "THEN"],
        survey.instances.iter().map(instance).collect(),
    );
    blockers(&survey.blockers);
}

pub fn blockers(blockers: &[String]) {
    section(&["BLOCKERS"], blockers.iter().map(|blocker| vec![blocker.clone()]).collect());
}
