//! The typed results that a package declares, for an instance's status and for an operation's.

use std::collections::BTreeMap;

use davit_api::condition::{Standing, Verdict, clip};
use davit_api::{InstanceStatus, Object};
use davit_package::{Output, ParameterType, Reference};
use davit_render::Scope;
use serde_json::{Value, json};

use crate::books::Books;
use crate::inputs::Thawed;
use crate::{Need, observe};

/// The most that one output may hold, as JSON.
const MAX_SIZE: usize = 8 << 10;

type Outputs = BTreeMap<String, Value>;

fn read<'w>(
    books: &Books<'w>,
    scope: &mut Scope,
    reference: &Reference,
) -> Result<Result<&'w Value, String>, Need> {
    let name = match scope.text(&reference.name) {
        Ok(name) => name,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let live =
        observe::locate(books, &reference.kind, &name)?.map(|key| books.world.source(&key)).transpose()?;
    Ok(live.flatten().ok_or_else(|| format!("there is no {}/{name}", reference.kind.kind)))
}

pub(crate) fn fits(kind: ParameterType, value: &Value) -> bool {
    match kind {
        ParameterType::Integer => value.is_i64(),
        ParameterType::Number => value.is_number(),
        ParameterType::Boolean => value.is_boolean(),
        ParameterType::Array => value.is_array(),
        kind if kind.is_scalar() => value.is_string(),
        _ => value.is_object(),
    }
}

/// Only a live object can bring a secret into an output, and not by its name. A value that merely looks like one is
/// no leak.
fn reads_a_secret(books: &Books, output: &Output, variables: &Value, value: &Value) -> bool {
    let mut masked = value.clone();
    books.mask.hide(&mut masked);
    if masked == *value || variables["object"].is_null() {
        return false;
    }
    let mut blind = variables.clone();
    books.mask.hide(&mut blind["object"]);
    blind.set(&["object", "metadata", "name"], variables["object"].name());
    output.value.expression.evaluate(&blind).as_ref() != Ok(value)
}

fn missing(output: &str) -> String {
    format!("the output {output} is missing: ")
}

/// The outputs that have a value, and why each other has none.
pub(crate) fn evaluate(
    books: &Books,
    inputs: &Thawed,
    declared: &[Output],
    results: Value,
) -> Result<(Outputs, Vec<String>), Need> {
    let mut scope = Scope::new(&inputs.package, &inputs.context, &inputs.situation);
    let mut variables = scope.variables(false);
    variables.set(&["results"], results);
    let (mut outputs, mut faults) = (Outputs::new(), Vec::new());
    for output in declared {
        let object =
            output.object.as_ref().map(|reference| read(books, &mut scope, reference)).transpose()?;
        let (object, absence) = match object.transpose() {
            Ok(object) => (object, None),
            Err(why) => (None, Some(why)),
        };
        variables.set(&["object"], object.map(observe::shown));
        let fault = match output.value.expression.evaluate(&variables) {
            Ok(Value::Null) => continue,
            Ok(value) if !fits(output.kind, &value) => "its value is not of the declared type".into(),
            Ok(value) if value.to_string().len() > MAX_SIZE => {
                format!("its value is over {} KiB", MAX_SIZE >> 10)
            }
            Ok(value) if reads_a_secret(books, output, &variables, &value) => {
                "its value holds a secret argument".into()
            }
            Ok(value) => {
                outputs.insert(output.name.clone(), value);
                continue;
            }
            Err(error) => absence.unwrap_or(error),
        };
        faults.push(missing(&output.name) + &books.mask.text(&fault));
    }
    Ok((outputs, faults))
}

/// Adds outputs and scale to an instance's status, by the inputs that stand.
pub(crate) fn fill(books: &Books, status: &mut InstanceStatus, verdict: &mut Verdict) -> Result<(), Need> {
    let wanted = books.package.as_ref().is_some_and(|p| !p.outputs.is_empty() || p.shape.scale.is_some());
    let run = books.find_run(books.ledger.settled_by).or(books.runs.last()).filter(|_| wanted);
    // Others read the outputs, and would roll their pods for one that is away during a repair.
    let former = || books.object["status"]["outputs"].as_object().into_iter().flatten();
    let inputs = match run.map(|run| Thawed::of(books, run)).transpose()? {
        Some(Ok(inputs)) => inputs,
        Some(Err(_)) => {
            status.outputs.extend(former().map(|(name, value)| (name.clone(), value.clone())));
            return Ok(());
        }
        None => return Ok(()),
    };

    let faults;
    (status.outputs, faults) = evaluate(books, &inputs, &inputs.package.outputs, Value::Null)?;
    if verdict.standing != Standing::Ready {
        let is_away = |name: &str| faults.iter().any(|fault| fault.starts_with(&missing(name)));
        status
            .outputs
            .extend(former().filter(|(name, _)| is_away(name)).map(|(n, v)| (n.clone(), v.clone())));
    }
    if verdict.standing == Standing::Ready && !faults.is_empty() {
        verdict.message = clip(&format!("{}; {}", verdict.message, faults.join("; ")));
    }
    if let Some(scale) = &inputs.package.shape.scale {
        let mut scope = Scope::new(&inputs.package, &inputs.context, &inputs.situation);
        let workload = read(books, &mut scope, &scale.workload)?.ok();
        status.replicas = Some(workload.map_or(0, |live| live.int(&["status", "replicas"])));
        status.selector = workload.map(|live| selector(&live["spec"]["selector"]));
    }
    Ok(())
}

/// A label selector as text.
fn selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", value.text(&[])));
    let expressions = selector.items(&["matchExpressions"]).iter().map(|term| {
        let (key, values): (_, Vec<_>) =
            (term.text(&["key"]), term.items(&["values"]).iter().map(|v| v.text(&[])).collect());
        match term.text(&["operator"]) {
            "Exists" => key.into(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        }
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

/// Gives an operation's run its outputs, once its last step has ended.
pub(crate) fn conclude(books: &mut Books, inputs: &Thawed) -> Result<(), Need> {
    let declared =
        inputs.situation.operation.as_ref().and_then(|given| inputs.package.operations.get(&given.operation));
    let (Some(declared), Some(run)) = (declared, &books.run) else { return Ok(()) };
    let results = run.status.steps().flat_map(|step| &step.results).map(|result| {
        let value = json!({"pod": result.pod, "exitCode": result.exit_code, "stdout": result.stdout, "stderr": result.stderr});
        (result.task.clone(), value)
    });
    let (outputs, faults) = evaluate(books, inputs, &declared.outputs, Value::Object(results.collect()))?;
    faults.iter().for_each(|fault| books.warn(fault));
    if let Some(run) = &mut books.run {
        run.status.outputs = outputs;
    }
    Ok(())
}
