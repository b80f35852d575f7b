//! Renders a package's plans for several made-up instances, to see how each object's name follows from theirs.

use davit_api::names::MAX_LABEL;
use davit_api::{Arguments, Object};
use davit_package::{DEPLOY, Package};
use davit_render::{Context, Form, Manifest, RenderError, Situation, Work, kinds, render_in};
use serde_json::Value;

use super::{Finding, Findings, add};
use crate::check::{context, given, lacking, situations, stand_ins};
use crate::{Error, Fields};

/// The instance whose objects' names are taken apart. No template is likely to hold these letters.
pub const INSTANCE: &str = "qzj";
const OTHER: &str = "xkv";
const OPERATION: &str = "wqy";
/// In the place of a required text.
const STAND_IN: &str = "jzq";

/// One object of a template.
pub struct Named<'p> {
    pub package: &'p Package,
    /// As it is for [`INSTANCE`].
    pub manifest: Manifest,
    /// Whether an instance of another name wants the same object.
    pub is_constant: bool,
    /// Whether it is cluster-scoped, and an instance of the same name in another namespace wants it otherwise.
    pub ignores_namespace: bool,
    /// Its name for an instance whose own is as long as may be, and whether the last letter of that counts.
    pub longest: Option<(String, bool)>,
}

pub fn objects<'p>(
    package: &'p Package,
    fields: &Fields,
    references: &Arguments,
    findings: &mut Findings,
) -> Vec<Named<'p>> {
    let Ok(given) = given(package, fields) else { return Vec::new() };
    let plain = stand_ins(lacking(package, fields));
    let marked = plain.iter().map(|(name, value)| (name.clone(), marked(value))).collect();
    let choices =
        [marked, plain].map(|stand_ins: Arguments| given.clone().into_iter().chain(stand_ins).collect());
    let mut all: Vec<Named> = Vec::new();
    for plan in package.plans.keys() {
        let probe = |arguments: &Arguments| Probe::new(package, plan, arguments, references).objects();
        let objects = match probe(&choices[0]).or_else(|_| probe(&choices[1])) {
            Ok(objects) => objects,
            Err(error) => {
                let mut note = match error {
                    RenderError::Unresolved(cause) => {
                        let cause = cause.lines().next().unwrap_or_default();
                        Finding::about(
                            &package.name,
                            format!("{cause}; its references are empty unless --references gives them"),
                        )
                    }
                    error => Finding::of(&package.name, &Error::Render(error)),
                };
                note.message = format!(
                    "the names in plan {plan} are not checked, as it does not render: {}",
                    note.message
                );
                findings.notes.push(note);
                continue;
            }
        };
        for named in objects {
            let (object, name) = (&named.manifest.object, named.manifest.object.name());
            let is_argument = name.contains(STAND_IN)
                || fields.values().chain(references.values()).any(|value| holds(value, name));
            if named.is_constant && is_argument {
                let message = format!(
                    "the name of this {} is not checked, as it comes from an argument or a reference",
                    object.text(&["kind"])
                );
                add(&mut findings.notes, named.finding(message));
            } else if !all.iter().any(|known| known.manifest.object.key() == object.key()) {
                all.push(named);
            }
        }
        // Only now is anything translated, or found to be beyond this release.
        let prepared = context(plan, "default", "example", choices[1].clone(), Form::Prepared);
        let mut situation = situations(package, &prepared).into_iter().next().unwrap_or_default();
        situation.given = references.clone();
        if let Ok(rendered) = render_in(package, &prepared, &situation) {
            // Dependencies are looked up when the package is installed.
            let is_resolved = package.dependencies().all(|it| davit_api::names::is_dns_label(it.source));
            let unsupported = rendered
                .unsupported()
                .filter(|_| is_resolved)
                .map(|reason| format!("plan {plan} cannot run: {reason}"));
            let list = if plan == DEPLOY { &mut findings.errors } else { &mut findings.warnings };
            list.extend(unsupported.map(|message| Finding::about(&package.name, message)));
            rendered.warnings.iter().for_each(|text| add(&mut findings.warnings, placed(package, text)));
        }
    }
    all
}

/// A warning of the renderer's, which starts with its file and line.
fn placed(package: &Package, text: &str) -> Finding {
    let parts = text.split_once(": ").and_then(|(place, message)| {
        let (file, line) = place.rsplit_once(':')?;
        Some(Finding {
            file: file.into(),
            line: line.parse().ok()?,
            ..Finding::about(&package.name, message)
        })
    });
    parts.unwrap_or_else(|| Finding::about(&package.name, text))
}

/// A stand-in whose texts can be known again in a name.
fn marked(value: &Value) -> Value {
    match value {
        Value::String(text) if text == "a" || text == "1" => STAND_IN.into(),
        Value::Array(items) => items.iter().map(marked).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), marked(value))).collect(),
        other => other.clone(),
    }
}

/// Whether a text in the value is this name, or its first or last part.
fn holds(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds(item, name)),
        Value::Object(fields) => fields.values().any(|field| holds(field, name)),
        Value::String(text) => {
            name == text || name.starts_with(&format!("{text}-")) || name.ends_with(&format!("-{text}"))
        }
        _ => false,
    }
}

struct Probe<'p> {
    package: &'p Package,
    context: Context,
    situations: Vec<Situation>,
}

impl<'p> Probe<'p> {
    fn new(package: &'p Package, plan: &str, arguments: &Arguments, references: &Arguments) -> Self {
        let context = context(plan, "default", INSTANCE, arguments.clone(), Form::Plain);
        let mut situations = situations(package, &context);
        for situation in &mut situations {
            (situation.survey, situation.given) = (true, references.clone());
        }
        Self { package, context, situations }
    }

    /// With the objects of Toggles that are off. An instance's seed and operations differ as its name does.
    fn render(&self, instance: &str, namespace: &str) -> Result<Vec<Manifest>, RenderError> {
        let seed = u8::from(instance == OTHER);
        let context = Context {
            instance: instance.into(),
            namespace: namespace.into(),
            seed: [seed; 32],
            ..self.context.clone()
        };
        let mut all = Vec::new();
        for mut situation in self.situations.iter().cloned() {
            situation
                .operation
                .iter_mut()
                .for_each(|operation| operation.name = format!("{OPERATION}{seed}"));
            for (_, _, work) in render_in(self.package, &context, &situation)?.plan.tasks() {
                if let Work::Apply(manifests) | Work::Withdraw(manifests) = work {
                    all.extend_from_slice(manifests);
                }
            }
        }
        Ok(all)
    }

    fn objects(&self) -> Result<Vec<Named<'p>>, RenderError> {
        let own = self.render(INSTANCE, "default")?;
        // A template may refuse a long name, and so be in no danger from it.
        let alike = |instance: &str, namespace| {
            self.render(instance, namespace).ok().filter(|all| all.len() == own.len()).unwrap_or_default()
        };
        let long = |last| alike(&format!("{}{last}", "q".repeat(MAX_LABEL - 1)), "default");
        let (other, long, longer) = (alike(OTHER, "default"), long('a'), long('b'));
        let is_global = |manifest: &Manifest| kinds::is_cluster_scoped(manifest.object.type_name());
        let may_repeat = !self.package.shape.cluster_scoped && own.iter().any(is_global);
        let elsewhere = if may_repeat { alike(INSTANCE, "elsewhere") } else { Vec::new() };

        let named = own.iter().enumerate().map(|(index, manifest)| {
            // Holders that agree on a cluster-scoped object share it.
            let clashes = |rival: &Manifest| {
                rival.object.name() == manifest.object.name()
                    && (!is_global(manifest) || rival.object != manifest.object)
            };
            let name = |all: &[Manifest]| all.get(index).map(|manifest| manifest.object.name().to_owned());
            let follows = name(&other).is_some_and(|name| name != manifest.object.name());
            Named {
                package: self.package,
                manifest: manifest.clone(),
                is_constant: other.get(index).is_some_and(clashes),
                ignores_namespace: is_global(manifest) && elsewhere.get(index).is_some_and(clashes),
                longest: name(&long).map(|it| {
                    let is_cut = follows && !it.contains(OPERATION) && Some(&it) == name(&longer).as_ref();
                    (it, !is_cut)
                }),
            }
        });
        Ok(named.collect())
    }
}
