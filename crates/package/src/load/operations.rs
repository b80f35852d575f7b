//! The operations that a package declares, and those that a KUDO package gets by itself.

use std::collections::{BTreeMap, BTreeSet};

use davit_api::RESERVED_KEY;
use davit_api::catalog::Files;
use davit_api::operation::INSTANCE_KEY;
use davit_yaml::Entry;

use super::parameters::Holder;
use super::plans::Plans;
use super::reader::{Is, Reader, Section};
use super::tasks::Tasks;
use super::{Scope, kinds, observations, parameters};
use crate::names::{is_api_name, is_kind, is_label_value, kind_of, plural_of};
use crate::{Api, LIFECYCLE, Operation, Parameter, Plan, Problem, Task, nearest};

const KEYS: &[&str] = &[
    "description",
    "kind",
    "plural",
    "shortNames",
    "plan",
    "parameters",
    "schema",
    "rules",
    "destructive",
    "rotates",
    "outputs",
];
const LASTING: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "CronJob",
    kinds::UNKNOWN,
];

type Operations = BTreeMap<String, Operation>;

/// What operations refer to.
pub(super) struct Parts<'a> {
    pub api: &'a Api,
    pub tasks: &'a Tasks,
    pub plans: &'a Plans,
    pub files: &'a Files,
}

pub(super) fn load(
    reader: &mut Reader,
    top: &Section,
    scope: &mut Scope,
    parts: &Parts,
) -> Result<Operations, Problem> {
    let read = |reader: &mut Reader, node| {
        let mut operations = Operations::new();
        for entry in reader.entries(node, "operations")? {
            let operation = declared(reader, entry, scope, parts)?;
            if let Some(fault) = fault(&operation, parts.api, &operations) {
                return Err(reader.problem(entry.line, format!("operation {} {fault}", entry.key)));
            }
            operations.insert(entry.key.clone(), operation);
        }
        Ok(operations)
    };
    let mut operations = reader.added(top, "operations", &[Is::Map], read)?.unwrap_or_default();
    if reader.is_strict() {
        return Ok(operations);
    }
    let mut taken = BTreeSet::from(LIFECYCLE.map(String::from));
    taken.extend(operations.values().flat_map(|operation| [operation.name.clone(), operation.plan.clone()]));
    taken.extend(parts.plans.values().filter_map(|plan| plan.on_failure.clone()));
    let mut made = BTreeMap::new();
    for entry in reader.map(top, "plans")? {
        let name = &entry.key;
        if taken.contains(name)
            || !parts.plans.get(name).is_some_and(|plan| is_errand(plan, parts, &mut made))
        {
            continue;
        }
        let mut operation = bare(name, name, parts.api);
        inherit(&mut operation, scope.parameters);
        match fault(&operation, parts.api, &operations) {
            Some(fault) => reader.note(entry.line, format!("plan {name} gets no operation, as that {fault}")),
            None => drop(operations.insert(name.clone(), operation)),
        }
    }
    Ok(operations)
}

/// Whether the plan runs something once and applies no lasting workload. `made` keeps each template's kinds.
fn is_errand<'a>(plan: &Plan, parts: &Parts<'a>, made: &mut BTreeMap<&'a str, BTreeSet<&'a str>>) -> bool {
    let mut runs = false;
    for task in plan.tasks().filter_map(|(_, _, task)| parts.tasks.get(task)) {
        match task {
            Task::Exec(_) => runs = true,
            Task::Apply { templates } | Task::Certificates { templates } | Task::Toggle { templates, .. } => {
                for (path, source) in templates.iter().filter_map(|path| parts.files.get_key_value(path)) {
                    let kinds = made.entry(path).or_insert_with(|| kinds::of(source).into_iter().collect());
                    if LASTING.iter().any(|kind| kinds.contains(kind)) {
                        return false;
                    }
                    runs |= kinds.contains("Job") || kinds.contains("Pod");
                }
            }
            _ => {}
        }
    }
    runs
}

fn bare(name: &str, plan: &str, instances: &Api) -> Operation {
    let kind = format!("{}{}", instances.kind, kind_of(name));
    Operation {
        name: name.into(),
        description: String::new(),
        api: Api {
            plural: plural_of(&kind),
            kind,
            short_names: Vec::new(),
            adopt: false,
            finalizers: Vec::new(),
            ..instances.clone()
        },
        plan: plan.into(),
        parameters: Vec::new(),
        inherited: Vec::new(),
        destructive: false,
        rotates: Vec::new(),
        outputs: Vec::new(),
        rules: Vec::new(),
    }
}

/// Gives it the instance's parameters that trigger its plan.
fn inherit(operation: &mut Operation, parameters: &[Parameter]) {
    for parameter in parameters.iter().filter(|p| !p.secret && p.trigger.as_ref() == Some(&operation.plan)) {
        let mut field = parameter.field.clone();
        while field == INSTANCE_KEY || field != parameter.field && parameters.iter().any(|p| p.field == field)
        {
            field.push('_');
        }
        operation.inherited.push(parameter.name.clone());
        let own = Parameter {
            field,
            default: None,
            required: false,
            trigger: None,
            immutable: false,
            ..parameter.clone()
        };
        operation.parameters.push(own);
    }
}

/// Why the API server could not serve its kind beside the others.
pub(super) fn fault(operation: &Operation, instances: &Api, others: &Operations) -> Option<String> {
    let api = &operation.api;
    if !is_label_value(&operation.name) {
        return Some("needs a name of at most 63 letters and digits, with -, _ or . between them".into());
    }
    if !is_kind(&api.kind) {
        return Some(format!(
            "needs a kind of a capital and at most 58 letters and digits, not {:?}",
            api.kind
        ));
    }
    if let Some(name) = [&api.plural].into_iter().chain(&api.short_names).find(|name| !is_api_name(name)) {
        return Some(format!("needs lower-case letters and digits, a letter first, not {name:?}"));
    }
    if api.crd_name().len() > 253 {
        return Some("needs a shorter plural".into());
    }
    let names = |api: &Api| {
        let lower = api.kind.to_lowercase();
        let own = [api.kind.clone(), format!("{}List", api.kind), lower, api.plural.clone()];
        own.into_iter().chain(api.short_names.clone()).collect::<Vec<_>>()
    };
    let others = others.values().map(|other| (format!("operation {}", other.name), &other.api));
    [("the instances' kind".into(), instances)].into_iter().chain(others).find_map(|(whose, other)| {
        let shared = names(api).into_iter().find(|name| names(other).contains(name))?;
        Some(format!("would share the name {shared} with {whose}"))
    })
}

fn declared(
    reader: &mut Reader,
    entry: &Entry,
    scope: &mut Scope,
    parts: &Parts,
) -> Result<Operation, Problem> {
    let name = &entry.key;
    let mut section = reader.section(&entry.value, &format!("operation {name}"), KEYS)?;
    section.line = entry.line;
    let plan_name =
        Some(reader.text(&section, "plan")?).filter(|plan| !plan.is_empty()).unwrap_or(name.clone());
    let refuse = |fault| {
        reader.problem(section.line_of("plan"), format!("operation {name} runs {plan_name}, which {fault}"))
    };
    if LIFECYCLE.contains(&plan_name.as_str()) {
        return Err(refuse("is a lifecycle plan".into()));
    }
    let Some(plan) = parts.plans.get(&plan_name) else {
        return Err(refuse(format!(
            "is not a plan{}",
            nearest(&plan_name, parts.plans.keys().map(String::as_str))
        )));
    };

    let mut operation = bare(name, &plan_name, parts.api);
    operation.description = reader.text(&section, "description")?;
    operation.destructive = reader.flag(&section, "destructive")?.unwrap_or(false);
    if section.get("kind").is_some() {
        operation.api.kind = reader.required(&section, "kind")?;
    }
    operation.api.plural = match section.get("plural") {
        Some(_) => reader.required(&section, "plural")?,
        None => plural_of(&operation.api.kind),
    };
    for node in reader.list(&section, "shortNames")? {
        operation.api.short_names.push(reader.scalar(node, "a short name")?);
    }

    if !reader.is_strict() {
        inherit(&mut operation, scope.parameters);
    }
    let (own, rules) = parameters::declared(reader, &section, Holder::Operation)?;
    operation.rules = rules;
    for (line, parameter) in own {
        let fault = if parameter.field == INSTANCE_KEY || parameter.name.eq_ignore_ascii_case(RESERVED_KEY) {
            "has a field that is reserved"
        } else if operation.parameters.iter().any(|p| p.name == parameter.name || p.field == parameter.field)
        {
            "is one already, as the instance's triggers this plan"
        } else {
            operation.parameters.push(parameter);
            continue;
        };
        return Err(reader.problem(line, format!("parameter {} of operation {name} {fault}", parameter.name)));
    }
    parameters::check_rules(reader, &operation.rules, &operation.parameters)?;

    for node in reader.list(&section, "rotates")? {
        let rotated = reader.scalar(node, "a parameter's name")?;
        let fault = match scope.parameters.iter().find(|parameter| parameter.name == rotated) {
            None => format!(
                "is not a parameter{}",
                nearest(&rotated, scope.parameters.iter().map(|p| p.name.as_str()))
            ),
            Some(parameter) if parameter.generate.is_none() => "is not generated".into(),
            Some(parameter) if parameter.immutable => "is immutable".into(),
            Some(parameter) if parameter.trigger.as_ref() != Some(&plan_name) => {
                format!("must then have the trigger {plan_name}")
            }
            Some(_) if operation.rotates.contains(&rotated) => "it names twice".into(),
            Some(_) => {
                operation.rotates.push(rotated);
                continue;
            }
        };
        return Err(reader.problem(node.line, format!("operation {name} rotates {rotated}, which {fault}")));
    }

    let tasks = plan.tasks().map(|(_, _, task)| task.as_str());
    let commands: Vec<&str> =
        tasks.filter(|task| matches!(parts.tasks.get(*task), Some(Task::Exec(_)))).collect();
    operation.outputs = observations::outputs(reader, &section, scope, Some(&commands))?;
    Ok(operation)
}
