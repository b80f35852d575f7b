//! A Certificate task's spec, and the operation `rotate-ca` that a package with a CA gets.

use std::collections::BTreeMap;

use davit_api::catalog::Files;
use davit_yaml::{Kind, Node};
use serde_json::json;

use super::plans::Plans;
use super::reader::{Manner, Reader, Section};
use super::tasks::Tasks;
use super::{Scope, operations};
use crate::{
    Api, Control, InlineCertificate, Operation, Phase, Plan, Problem, ROTATE_CA, Rotation, Step, Strategy,
    Task, Text,
};

pub(super) const KEYS: &[&str] = &[
    "resources",
    "secretName",
    "isCA",
    "commonName",
    "subject",
    "dnsNames",
    "ipAddresses",
    "uris",
    "emailAddresses",
    "usages",
    "duration",
    "renewBefore",
    "privateKey",
    "issuer",
    "issuerRef",
    "from",
    "initialFrom",
    "optional",
];

const OPERATION: &str = "
operations:
  rotate-ca:
    description: Gives the instance's CAs new keys without breaking a connection. Retiring the old ones needs an approval.
    parameters:
      - {name: authority, type: string, description: 'The Secret of the one CA to rotate. If absent, all.'}
      - name: announce
        type: boolean
        default: false
        description: Whether to wait for an approval before the new CA signs, so that clients elsewhere can get it first.
when: operation.params.announce
";
const ANNOUNCEMENT: &str =
    "Does everyone outside the namespace trust the new CA? Certificates will now come from it.";
const QUESTION: &str = "Does everyone outside the namespace have new certificates? The old CA \
    will no longer be trusted.";

pub(super) fn inline(
    reader: &mut Reader,
    spec: &Section,
    task: &str,
    scope: &mut Scope,
) -> Result<InlineCertificate, Problem> {
    let Some(name) = spec.get("secretName") else {
        return Err(reader.problem(spec.line, format!("task {task} needs spec.secretName or spec.resources")));
    };
    let name = scope.library.name(reader, name, &format!("secretName of task {task}"))?;
    let mut certificate = InlineCertificate { name, spec: json!({}), texts: Vec::new() };
    for (key, node) in KEYS[2..].iter().filter_map(|key| Some((key, spec.get(key)?))) {
        certificate.spec[key] = node.to_json();
        let title = format!("{key} of task {task}");
        texts(reader, node, format!("/{key}"), &title, scope, &mut certificate.texts)?;
    }
    Ok(certificate)
}

fn texts(
    reader: &mut Reader,
    node: &Node,
    pointer: String,
    title: &str,
    scope: &mut Scope,
    found: &mut Vec<(String, Text)>,
) -> Result<(), Problem> {
    let children: Vec<_> = match &node.kind {
        Kind::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), &entry.value)).collect(),
        Kind::List(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Kind::Scalar { value, .. } => {
            if value.is_string() {
                found.push((pointer, scope.library.text(reader, node, title)?));
            }
            return Ok(());
        }
    };
    children
        .into_iter()
        .try_for_each(|(key, node)| texts(reader, node, format!("{pointer}/{key}"), title, scope, found))
}

/// Adds the rotation, unless the package has no CA or has taken its names.
pub(super) fn add_rotation(
    scope: &mut Scope,
    (api, files): (&Api, &Files),
    tasks: &mut Tasks,
    plans: &mut Plans,
    declared: &mut BTreeMap<String, Operation>,
) -> Result<(), Problem> {
    let has_authority =
        tasks.values().any(Task::is_certificate) && files.values().any(|text| text.contains("isCA"));
    if !has_authority || plans.contains_key(ROTATE_CA) || declared.contains_key(ROTATE_CA) {
        return Ok(());
    }
    let mut reader = Reader::new("operator.yaml", OPERATION);
    reader.manner = Manner::Strict;
    let root = reader.document()?;
    let top = reader.section(&root, "the package", &["operations", "when"])?;
    let when = reader.rule(reader.needed(&top, "when")?, "when", &["operation"])?;

    let stages = [
        ("trust", Rotation::Trust),
        ("spread-trust", Rotation::Spread),
        ("reissue", Rotation::Reissue),
        ("spread-certificates", Rotation::Spread),
        ("retire", Rotation::Retire),
        ("spread-retirement", Rotation::Spread),
    ];
    let steps = stages.map(|(name, stage)| {
        let task = format!("{ROTATE_CA}/{name}");
        tasks.insert(task.clone(), Task::Rotate(stage));
        let approval = (stage == Rotation::Retire).then(|| QUESTION.into());
        Step { name: name.into(), tasks: vec![task], control: Control { approval, ..Control::default() } }
    });
    let mut steps = Vec::from(steps);
    let control = Control { when: Some(when), approval: Some(ANNOUNCEMENT.into()), ..Control::default() };
    steps.insert(2, Step { name: "announce".into(), control, ..steps[1].clone() });
    let phases = vec![Phase { name: "rotate".into(), strategy: Strategy::Serial, steps }];
    let plan = Plan { strategy: Strategy::Serial, phases, on_failure: None, auto_rollback: false };
    plans.insert(ROTATE_CA.into(), plan);

    for (name, operation) in
        operations::load(&mut reader, &top, scope, &operations::Parts { api, tasks, plans, files })?
    {
        if let Some(fault) = operations::fault(&operation, api, declared) {
            return Err(Problem::in_file("operator.yaml", format!("the operation {name} {fault}")));
        }
        declared.insert(name, operation);
    }
    Ok(())
}
