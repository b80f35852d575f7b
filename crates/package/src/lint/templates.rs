//! What templates read, in branches that run or not.

use davit_template::{Functions, Template};

use super::Lints;
use crate::{Dialect, Package, Problem, Task, nearest};

pub const STRAY_NAMESPACE: &str =
    "an instance's plans may not make a Namespace; name its template in namespaceManifest";

const CONTEXT: &[&str] = &[
    "Name",
    "Namespace",
    "OperatorName",
    "OperatorVersion",
    "AppVersion",
    "PlanName",
    "PhaseName",
    "StepName",
    "Params",
    "Pipes",
    "Kind",
    "TargetVersion",
    "Previous",
    "Operation",
    "Failure",
    "Cluster",
    "References",
    "Item",
    "Index",
];

pub(super) fn lint(package: &Package, operator_file: &str, lints: &mut Lints) {
    let operator = package.files.get(operator_file).map_or("", String::as_str);
    let part = package.cluster.as_ref().map(|cluster| &cluster.part);
    for (path, source) in package.files.iter().filter(|(path, _)| !Package::is_only_helper(path)) {
        let Some(name) = path.strip_prefix("templates/") else { continue };
        let users = [Some(package), part.map(|part| -> &Package { part })];
        let mut users =
            users.into_iter().flatten().filter_map(|it| Some((it, it.templates.get(path)?))).peekable();
        if users.peek().is_none() {
            let functions =
                if package.dialect == Dialect::Davit { Functions::Davit } else { Functions::Kudo };
            if operator.split(|c: char| c.is_whitespace() || "\"',[]{}".contains(c)).any(|word| word == name)
            {
                lints.errors.extend(Template::parse(path, source, functions).err().map(Problem::from));
            } else if package.dialect == Dialect::Kudo || !crate::load::files::is_helper(path) {
                lints
                    .warnings
                    .push(Problem::in_file(path, "no task uses this template; name it in one, or remove it"));
            }
        }
        if package.dialect == Dialect::Kudo && package.namespace_manifest.as_ref() != Some(path) {
            let is_namespace =
                |line: &str| davit_yaml::from_str(line).is_ok_and(|it| it["kind"] == "Namespace");
            let lines =
                source.lines().enumerate().filter(|(_, line)| line.starts_with("kind") && is_namespace(line));
            lints.errors.extend(lines.map(|(at, _)| Problem::at(path, source, at + 1, STRAY_NAMESPACE)));
        }
        for (user, template) in users {
            for (line, fields) in template.fields() {
                lints
                    .errors
                    .extend(fault(user, fields).map(|message| Problem::at(path, source, line, message)));
            }
        }
    }
}

fn fault(package: &Package, fields: &[String]) -> Option<String> {
    let unknown = |name: &str, known: Vec<&str>, what: String, otherwise: &str| {
        let hint = nearest(name, known.iter().copied());
        (!known.contains(&name)).then(|| format!("{what}{}", if hint.is_empty() { otherwise } else { &hint }))
    };
    match fields {
        [first, name, ..] if first == "Params" => {
            let known = package.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
            unknown(
                name,
                known,
                format!("the parameter {name} is not declared"),
                "; declare it in params.yaml",
            )
        }
        [first, key, ..] if first == "Pipes" => {
            let pipes = package
                .tasks
                .values()
                .filter_map(|task| if let Task::Pipe(pipe) = task { Some(pipe) } else { None });
            let known = pipes.flat_map(|pipe| pipe.keys()).map(String::as_str).collect();
            unknown(key, known, format!("no Pipe task has the key {key}"), "; add it to one")
        }
        [first, ..] => {
            let otherwise = "; parameters are under .Params, and the instance's name is .Name";
            unknown(first, CONTEXT.into(), format!("templates have no .{first}"), otherwise)
        }
        [] => None,
    }
}
