//! The fields and conditions that a package adds to an instance's status.

use davit_api::Object;
use davit_api::condition::{Standing, Verdict, clip};
use davit_package::{Condition, Rule, text_of};
use serde_json::{Value, json};

use crate::books::Books;
use crate::{Need, outputs, target};

pub(crate) fn extend(books: &Books, verdict: &Verdict, status: &mut Value) -> Result<(), Need> {
    let Books { world, owner, object, .. } = *books;
    let package = match &books.package {
        None => target::followed(world, owner, object, Some(&books.ledger))?,
        known => known.clone(),
    };
    let Some(package) = package.filter(|package| package.status != Default::default()) else { return Ok(()) };
    let mut own = davit_render::seen(object, Some(&package), world.now);
    // An expression that read it could change it for ever.
    own.unset(&["status"]);
    own.unset(&["metadata", "resourceVersion"]);
    let variables = json!({
        "self": own,
        "references": books.references,
        "state": {
            "ready": matches!(verdict.standing, Standing::Ready | Standing::Busy),
            "stalled": verdict.standing == Standing::Stalled,
            "deployed": books.ledger.settled.is_some(),
            "deleting": object.is_terminating(),
            "reason": verdict.reason,
            "message": verdict.message,
        },
    });
    for field in &package.status.fields {
        let value = field.value.expression.evaluate(&variables).ok();
        let value = value.filter(|value| value.is_null() || outputs::fits(field.kind, value));
        match value.unwrap_or_else(|| object["status"][&field.name].clone()) {
            Value::Null => {}
            value => status.set(&[&field.name], value),
        }
    }
    let conditions = package.status.conditions.iter().filter_map(|declared| {
        condition(books, declared, &variables).or_else(|| object.condition(&declared.kind).cloned())
    });
    status.set(&["conditions"], conditions.collect::<Vec<_>>());
    Ok(())
}

fn condition(books: &Books, declared: &Condition, variables: &Value) -> Option<Value> {
    let text = |rule: &Option<Rule>, default: &str| match rule {
        Some(rule) => rule.expression.evaluate(variables).ok().map(|value| clip(&text_of(&value))),
        None => Some(default.into()),
    };
    let status = if declared.holds.expression.test(variables).ok()? { "True" } else { "False" };
    let old = books.object.condition(&declared.kind).filter(|old| old["status"] == status);
    let since = old.and_then(|old| old.get("lastTransitionTime")).cloned();
    Some(json!({
        "type": declared.kind,
        "status": status,
        "reason": text(&declared.reason, &declared.kind)?,
        "message": text(&declared.message, "")?,
        "observedGeneration": books.object.generation(),
        "lastTransitionTime": since.unwrap_or_else(|| json!(format!("{:.0}", books.world.now))),
    }))
}
