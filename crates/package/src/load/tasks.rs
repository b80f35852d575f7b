//! The tasks of operator.yaml.

use std::collections::BTreeMap;

use davit_yaml::{Kind, Node};

use super::Scope;
use super::observations::reference;
use super::reader::{Reader, Section};
use crate::schema::Type;
use crate::{Child, Exec, Pods, Problem, Task, Wait, nearest};

/// Each kind and the keys of its spec. The first six are KUDO's, which has one spec for all of them.
const KINDS: [(&str, &[&str]); 9] = [
    ("Apply", &["resources"]),
    ("Delete", &["resources"]),
    ("Toggle", &["parameter", "resources"]),
    ("Dummy", &["done", "wantErr", "fatal"]),
    ("Pipe", &["pod", "pipe"]),
    ("KudoOperator", &["package", "operatorVersion", "appVersion", "instanceName", "parameterFile"]),
    ("Wait", &["object", "until", "failWhen"]),
    ("Exec", &["pod", "selector", "pods", "container", "command", "stdin"]),
    ("Restart", &["pod"]),
];
const KUDO_KINDS: usize = 6;
const WAIT_VARIABLES: &[&str] =
    &["instance", "params", "previous", "operation", "cluster", "object", "item", "index"];

pub(super) type Tasks = BTreeMap<String, Task>;

pub(super) fn load(reader: &mut Reader, top: &Section, scope: &mut Scope) -> Result<Tasks, Problem> {
    let mut tasks = Tasks::new();
    for node in reader.list(top, "tasks")? {
        let section = reader.section(node, "a task", &["name", "kind", "spec"])?;
        let name = reader.required(&section, "name")?;
        let task = task(reader, &section, &name, scope)?;
        if tasks.insert(name.clone(), task).is_some() {
            reader.forgive(section.line, &format!("task {name} is declared twice"), "; the last counts")?;
        }
    }
    Ok(tasks)
}

fn task(reader: &mut Reader, section: &Section, name: &str, scope: &mut Scope) -> Result<Task, Problem> {
    let kind = reader.required(section, "kind")?;
    let Some(position) = KINDS.iter().position(|(known, _)| *known == kind) else {
        let kinds = KINDS.map(|(kind, _)| kind).join(", ");
        let message = format!("task {name} has the unknown kind {kind}; the kinds are {kinds}");
        return Err(reader.problem(section.line_of("kind"), message));
    };
    let shared = !reader.is_strict() && position < KUDO_KINDS;
    let kinds = if shared { &KINDS[..KUDO_KINDS] } else { &KINDS[position..=position] };
    let keys: Vec<&str> = kinds.iter().flat_map(|(_, keys)| keys.iter().copied()).collect();
    let empty = Node { kind: Kind::Map(Vec::new()), line: section.line, span: 0..0 };
    let spec =
        reader.section(section.get("spec").unwrap_or(&empty), &format!("the spec of task {name}"), &keys)?;

    Ok(match kind.as_str() {
        "Apply" => Task::Apply { templates: resources(reader, &spec, name, scope)? },
        "Delete" => Task::Delete { templates: resources(reader, &spec, name, scope)? },
        "Toggle" => toggle(reader, &spec, name, scope)?,
        "Dummy" => {
            let flag = |key| reader.flag(&spec, key).map(Option::unwrap_or_default);
            Task::Dummy { done: flag("done")?, error: flag("wantErr")?, fatal: flag("fatal")? }
        }
        "Pipe" => {
            let pod = spec
                .get("pod")
                .ok_or_else(|| reader.problem(spec.line, format!("task {name} needs spec.pod")))?;
            let keys = (reader.list(&spec, "pipe")?.iter())
                .map(|node| {
                    let file = reader.section(node, "a pipe", &["file", "envFile", "kind", "key"])?;
                    reader.required(&file, "key")
                })
                .collect::<Result<_, _>>()?;
            Task::Pipe { pod: scope.library.take(reader, pod, &format!("task {name}"))?, keys }
        }
        "Wait" => Task::Wait(Box::new(wait(reader, &spec, name, scope)?)),
        "Exec" => Task::Exec(Box::new(exec(reader, &spec, name, scope)?)),
        "Restart" => {
            let pod = reader.needed(&spec, "pod")?;
            Task::Restart { pod: scope.library.name(reader, pod, &format!("the pod of task {name}"))? }
        }
        _ => Task::KudoOperator {
            package: reader.required(&spec, "package")?,
            child: child(reader, &spec, scope),
        },
    })
}

/// A fault here fails the plan that has the task, and no other: installed packages have such faults.
fn child(reader: &mut Reader, spec: &Section, scope: &mut Scope) -> Box<Child> {
    let [version, app_version, instance, file] =
        ["operatorVersion", "appVersion", "instanceName", "parameterFile"]
            .map(|key| reader.text(spec, key).unwrap_or_default());
    let node = spec.get("parameterFile").filter(|_| !file.is_empty());
    let parameter_file =
        node.map(|node| scope.library.take(reader, node, "").unwrap_or_else(|_| format!("templates/{file}")));
    Box::new(Child { version, app_version, instance, parameter_file: parameter_file.unwrap_or_default() })
}

fn resources(
    reader: &mut Reader,
    spec: &Section,
    task: &str,
    scope: &mut Scope,
) -> Result<Vec<String>, Problem> {
    match reader.list(spec, "resources")? {
        [] => {
            Err(reader.problem(spec.line, format!("task {task} needs spec.resources, a list of templates")))
        }
        nodes => nodes.iter().map(|node| scope.library.take(reader, node, &format!("task {task}"))).collect(),
    }
}

fn toggle(reader: &mut Reader, spec: &Section, name: &str, scope: &mut Scope) -> Result<Task, Problem> {
    let parameter = reader.required(spec, "parameter")?;
    let fault = match scope.parameters.iter().find(|declared| declared.name == parameter) {
        None => format!(
            "is not a parameter{}",
            nearest(&parameter, scope.parameters.iter().map(|p| p.name.as_str()))
        ),
        Some(declared) if declared.schema.as_ref().is_some_and(|s| s.kind != Type::Boolean) => {
            "is not a boolean".into()
        }
        Some(_) => return Ok(Task::Toggle { parameter, templates: resources(reader, spec, name, scope)? }),
    };
    Err(reader
        .problem(spec.line_of("parameter"), format!("task {name} toggles on {parameter}, which {fault}")))
}

fn wait(reader: &mut Reader, spec: &Section, name: &str, scope: &mut Scope) -> Result<Wait, Problem> {
    let object =
        reference(reader, reader.needed(spec, "object")?, &format!("the object of task {name}"), scope)?;
    let until = reader.needed(spec, "until")?;
    let mut rule = |key, node| scope.rule(reader, node, &format!("{key} of task {name}"), WAIT_VARIABLES);
    let until = rule("until", until)?;
    Ok(Wait {
        object,
        until,
        fail_when: spec.get("failWhen").map(|node| rule("failWhen", node)).transpose()?,
    })
}

fn exec(reader: &mut Reader, spec: &Section, name: &str, scope: &mut Scope) -> Result<Exec, Problem> {
    let library = &mut scope.library;
    let title = |key: &str| format!("the {key} of task {name}");
    let how_many = reader.word(spec, "pods", &["all", "one"])?;
    let refuse =
        |reader: &Reader, key, fault| Err(reader.problem(spec.line_of(key), format!("task {name} {fault}")));
    let pods = match (spec.get("pod"), reader.map(spec, "selector")?) {
        (Some(_), _) if spec.get("selector").is_some() => {
            return refuse(reader, "selector", "has both pod and selector");
        }
        (Some(_), _) if how_many.is_some() => {
            return refuse(reader, "pods", "has pods, which goes with selector");
        }
        (Some(node), _) => Pods::Named(library.name(reader, node, &title("pod"))?),
        (None, []) => return refuse(reader, "selector", "needs spec.pod, or spec.selector with a label"),
        (None, entries) => {
            let mut labels = BTreeMap::new();
            for entry in entries {
                if !crate::names::is_label_key(&entry.key) {
                    return Err(reader.problem(
                        entry.line,
                        format!("{:?} in {} is not a label", entry.key, title("selector")),
                    ));
                }
                labels.insert(entry.key.clone(), library.text(reader, &entry.value, &title("selector"))?);
            }
            Pods::Selected { labels, one: how_many == Some("one") }
        }
    };
    let command = (reader.list(spec, "command")?.iter())
        .map(|node| match &node.kind {
            Kind::Scalar { value, text } if value.is_null() => Err(reader.problem(
                node.line,
                format!("YAML reads {text:?} in {} as null; put it in quotes", title("command")),
            )),
            _ => library.text(reader, node, &title("command")),
        })
        .collect::<Result<Vec<_>, _>>()?;
    if command.first().is_none_or(|program| program.source.is_empty()) {
        return refuse(reader, "command", "needs spec.command, a program and its arguments");
    }
    let container = reader.text(spec, "container")?;
    if !container.is_empty() && !davit_api::names::is_dns_label(&container) {
        return refuse(reader, "container", "must have a container's plain name in spec.container");
    }
    let stdin = spec.get("stdin").map(|node| library.text(reader, node, &title("stdin"))).transpose()?;
    Ok(Exec { pods, container, command, stdin })
}
