//! The tasks and plans of operator.yaml.

use std::collections::BTreeMap;

use davit_api::catalog::Files;
use davit_template::{Functions, Template};
use davit_yaml::{Entry, Kind, Node};

use crate::reader::{Reader, Section};
use crate::{DEPLOY, Parameter, Phase, Plan, Problem, Step, Strategy, Task, nearest};

const KINDS: [&str; 6] = ["Apply", "Delete", "Toggle", "Dummy", "Pipe", "KudoOperator"];
/// KUDO has one spec for all kinds of task, so any of these may stand in any of them.
const SPEC_KEYS: &[&str] = &[
    "resources",
    "parameter",
    "done",
    "wantErr",
    "fatal",
    "pod",
    "pipe",
    "package",
    "operatorVersion",
    "appVersion",
    "instanceName",
    "parameterFile",
];

type Tasks = BTreeMap<String, Task>;
type Templates = BTreeMap<String, Template>;

/// Parses each template when a task first names it. One that none names may be anything, as in KUDO.
struct Library<'a> {
    files: &'a Files,
    parsed: Templates,
}

impl Library<'_> {
    fn take(&mut self, reader: &mut Reader, node: &Node, task: &str) -> Result<String, Problem> {
        let name = reader.scalar(node, "a template's name")?;
        let path = format!("templates/{name}");
        let Some(source) = self.files.get(&path) else {
            let hint = nearest(&name, self.files.keys().filter_map(|path| path.strip_prefix("templates/")));
            return Err(reader.problem(node.line, format!("task {task} uses {path}, which is missing{hint}")));
        };
        if !self.parsed.contains_key(&path) {
            self.parsed.insert(path.clone(), Template::parse(&path, source, Functions::Kudo)?);
        }
        Ok(path)
    }

    fn resources(&mut self, reader: &mut Reader, spec: &Section, task: &str) -> Result<Vec<String>, Problem> {
        match reader.list(spec, "resources")? {
            [] => {
                Err(reader
                    .problem(spec.line, format!("task {task} needs spec.resources, a list of templates")))
            }
            nodes => nodes.iter().map(|node| self.take(reader, node, task)).collect(),
        }
    }
}

pub(super) fn tasks(
    reader: &mut Reader,
    top: &Section,
    files: &Files,
    parameters: &[Parameter],
) -> Result<(Tasks, Templates), Problem> {
    let mut library = Library { files, parsed: Templates::new() };
    let mut tasks = Tasks::new();
    for node in reader.list(top, "tasks")? {
        let section = reader.section(node, "a task", &["name", "kind", "spec"])?;
        let name = reader.required(&section, "name")?;
        let task = task(reader, &section, &name, &mut library, parameters)?;
        if tasks.insert(name.clone(), task).is_some() {
            reader.warn(section.line, format!("task {name} is declared twice; the last counts"));
        }
    }
    Ok((tasks, library.parsed))
}

fn task(
    reader: &mut Reader,
    section: &Section,
    name: &str,
    library: &mut Library,
    parameters: &[Parameter],
) -> Result<Task, Problem> {
    let empty = Node { kind: Kind::Map(Vec::new()), line: section.line, span: 0..0 };
    let spec = reader.section(
        section.get("spec").unwrap_or(&empty),
        &format!("the spec of task {name}"),
        SPEC_KEYS,
    )?;
    Ok(match reader.required(section, "kind")?.as_str() {
        "Apply" => Task::Apply { templates: library.resources(reader, &spec, name)? },
        "Delete" => Task::Delete { templates: library.resources(reader, &spec, name)? },
        "Toggle" => {
            let parameter = reader.required(&spec, "parameter")?;
            if !parameters.iter().any(|declared| declared.name == parameter) {
                let hint = nearest(&parameter, parameters.iter().map(|p| p.name.as_str()));
                let message = format!("task {name} toggles on {parameter}, which is not a parameter{hint}");
                return Err(reader.problem(spec.line_of("parameter"), message));
            }
            Task::Toggle { parameter, templates: library.resources(reader, &spec, name)? }
        }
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
            Task::Pipe { pod: library.take(reader, pod, name)?, keys }
        }
        "KudoOperator" => Task::KudoOperator { package: reader.required(&spec, "package")? },
        other => {
            let message =
                format!("task {name} has the unknown kind {other}; the kinds are {}", KINDS.join(", "));
            return Err(reader.problem(section.line_of("kind"), message));
        }
    })
}

fn entries<'n>(reader: &Reader, top: &Section<'n>) -> Result<&'n [Entry], Problem> {
    top.get("plans").map_or(Ok(&[]), |node| reader.entries(node, "plans"))
}

pub(super) fn names<'n>(reader: &Reader, top: &Section<'n>) -> Result<Vec<&'n str>, Problem> {
    let names: Vec<&str> = entries(reader, top)?.iter().map(|entry| entry.key.as_str()).collect();
    if names.contains(&DEPLOY) {
        return Ok(names);
    }
    Err(reader.problem(top.line_of("plans"), "the package has no deploy plan, which a new instance runs"))
}

pub(super) fn plans(
    reader: &mut Reader,
    top: &Section,
    tasks: &Tasks,
) -> Result<BTreeMap<String, Plan>, Problem> {
    let mut plans = BTreeMap::new();
    for entry in entries(reader, top)? {
        let section =
            reader.section(&entry.value, &format!("plan {}", entry.key), &["strategy", "phases"])?;
        let phases = reader.list(&section, "phases")?.iter().map(|node| phase(reader, node, tasks));
        let phases = phases.collect::<Result<_, _>>()?;
        plans.insert(
            entry.key.clone(),
            Plan { strategy: strategy(reader, &section)?, phases, on_failure: None, auto_rollback: false },
        );
    }
    Ok(plans)
}

fn phase(reader: &mut Reader, node: &Node, tasks: &Tasks) -> Result<Phase, Problem> {
    let section = reader.section(node, "a phase", &["name", "strategy", "steps"])?;
    let steps = reader.list(&section, "steps")?.iter().map(|node| step(reader, node, tasks));
    let steps = steps.collect::<Result<_, _>>()?;
    Ok(Phase { name: reader.text(&section, "name")?, strategy: strategy(reader, &section)?, steps })
}

fn step(reader: &mut Reader, node: &Node, declared: &Tasks) -> Result<Step, Problem> {
    let section = reader.section(node, "a step", &["name", "tasks"])?;
    let name = reader.text(&section, "name")?;
    let mut tasks = Vec::new();
    for node in reader.list(&section, "tasks")? {
        let task = reader.scalar(node, "a task's name")?;
        if !declared.contains_key(&task) {
            let hint = nearest(&task, declared.keys().map(String::as_str));
            return Err(reader.problem(node.line, format!("step {name} names the unknown task {task}{hint}")));
        }
        tasks.push(task);
    }
    Ok(Step { name, tasks, control: Default::default() })
}

fn strategy(reader: &mut Reader, section: &Section) -> Result<Strategy, Problem> {
    match reader.text(section, "strategy")?.as_str() {
        "serial" => return Ok(Strategy::Serial),
        "" | "parallel" => {}
        other => reader
            .warn(section.line_of("strategy"), format!("strategy {other} is not serial, so it is parallel")),
    }
    Ok(Strategy::Parallel)
}
