//! All that can be found wrong with packages away from a cluster.

mod names;
mod probe;
mod suggestion;

use davit_api::{Arguments, Object};
use davit_package::{DEPLOY, Dialect, Package, Problem, STRAY_NAMESPACE, StyleCheck};
use davit_render::{Form, RenderError};
use serde::Serialize;

use crate::check::{context, given, lacking, situations, stand_ins};
use crate::{Error, Fields};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// Empty, like `file`, if it is about no one in particular.
    pub package: String,
    pub file: String,
    /// From 1, or 0 if it is about no line.
    pub line: usize,
    pub message: String,
    /// The text of the line.
    pub snippet: String,
    /// What to do about it.
    pub suggestion: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// What could not be checked.
    pub notes: Vec<Finding>,
}

impl Finding {
    pub fn at(package: &str, problem: &Problem) -> Self {
        let Problem { file, line, message, text } = problem.clone();
        Self { package: package.into(), file, line, message, snippet: text, suggestion: String::new() }
    }

    pub fn about(package: &str, message: impl ToString) -> Self {
        Self { package: package.into(), message: message.to_string(), ..Self::default() }
    }

    fn of(package: &str, error: &Error) -> Self {
        use davit_render::RenderError::{Fault, Refused};
        match error {
            Error::Package(problem) | Error::Render(Fault(problem) | Refused(problem)) => {
                Self::at(package, problem)
            }
            other => Self::about(package, other),
        }
    }
}

impl Findings {
    /// Gives each its snippet and its suggestion, drops repeats, and puts them in the order of the files.
    pub fn finish(&mut self, packages: &[&Package]) {
        for list in [&mut self.errors, &mut self.warnings, &mut self.notes] {
            for mut finding in std::mem::take(list) {
                let package = packages.iter().find(|package| package.name == finding.package);
                if let Some(source) = package.and_then(|package| package.files.get(&finding.file))
                    && finding.snippet.is_empty()
                {
                    finding.snippet = Problem::at("", source, finding.line, "").text;
                }
                add(list, finding);
            }
            list.sort_by_cached_key(|it| {
                (packages.iter().position(|package| package.name == it.package), it.file.clone(), it.line)
            });
        }
        self.errors.iter_mut().chain(&mut self.warnings).for_each(suggestion::attach);
    }
}

fn add(list: &mut Vec<Finding>, finding: Finding) {
    if !list.contains(&finding) {
        list.push(finding);
    }
}

/// Checks packages that are installed together, each under its arguments. `references` has values for any of them.
pub fn verify(packages: &[(&Package, Fields)], references: &Arguments) -> Findings {
    let mut findings = verify_with(packages, references, &[]);
    findings.finish(&packages.iter().map(|(package, _)| *package).collect::<Vec<_>>());
    findings
}

/// As [`verify`], with checks of style. The findings are yet to be [finished](Findings::finish).
pub fn verify_with(
    packages: &[(&Package, Fields)],
    references: &Arguments,
    style: &[StyleCheck],
) -> Findings {
    let (mut findings, mut named) = (Findings::default(), Vec::new());
    for (package, fields) in packages {
        let (name, lints) = (&package.name, package.lint(style));
        let is_new = |warning: &&Problem| {
            !lints.errors.iter().any(|it| (&it.file, it.line) == (&warning.file, warning.line))
        };
        let warnings = package.warnings.iter().filter(is_new).chain(&lints.warnings);
        findings.warnings.extend(warnings.map(|warning| Finding::at(name, warning)));
        findings.errors.extend(lints.errors.iter().map(|error| Finding::at(name, error)));
        findings.errors.extend(package.version_object().err().map(|problem| Finding::at(name, &problem)));
        if let Some(cluster) = &package.cluster {
            match cluster.bundles().find(|(_, bundle)| bundle.objects.is_none()) {
                Some((group, _)) => findings.notes.push(Finding::about(
                    name,
                    format!("the cluster resources are not checked, as the bundle {group} is not at hand; give --bundle-from"),
                )),
                None if package.has_instances() => drop(render(&cluster.part, &Fields::new(), &mut findings)),
                None => drop(render(&cluster.part, fields, &mut findings)),
            }
        }
        if package.has_instances() && render(package, fields, &mut findings) {
            named.extend(probe::objects(package, fields, references, &mut findings));
        }
    }
    for named in named.iter().filter(|it| it.package.dialect == Dialect::Kudo) {
        let is_known =
            findings.errors.iter().any(|it| it.file == named.manifest.file && it.message == STRAY_NAMESPACE);
        if named.manifest.object.type_name() == ("", "Namespace") && !is_known {
            findings.errors.push(named.finding(STRAY_NAMESPACE.into()));
        }
    }
    findings.warnings.extend(names::judge(&named));
    findings
}

/// Renders every plan, with stand-ins for the required arguments that are lacking. Says whether `deploy` does.
fn render(package: &Package, fields: &Fields, findings: &mut Findings) -> bool {
    let mut arguments = match given(package, fields) {
        Ok(arguments) => arguments,
        Err(error) => {
            findings.errors.push(Finding::of(&package.name, &error));
            return false;
        }
    };
    let stand_ins = stand_ins(lacking(package, fields));
    // A fault in the YAML names the arguments on its line. For any other, a KUDO template has no helpers to read them.
    let is_exact = |Problem { file, message, .. }: &Problem| {
        let text = package.files.get(file).filter(|_| package.dialect == Dialect::Kudo);
        stand_ins.keys().all(|name| match message.starts_with("invalid YAML") {
            true => !message
                .split_once("holds the argument")
                .is_some_and(|(_, names)| names.contains(name.as_str())),
            false => text.is_some_and(|text| {
                !text.contains(&format!("Params.{name}")) && !text.contains("index .Params")
            }),
        })
    };
    let mut is_sound = true;
    arguments.extend(stand_ins.clone());
    let (namespace, name) =
        if package.is_part { (davit_api::NAMESPACE, &*package.name) } else { ("default", "example") };
    let context = |plan: &str| context(plan, namespace, name, arguments.clone(), Form::Prepared);
    let manifest = davit_render::namespace(package, &context(DEPLOY)).err().map(|fault| (DEPLOY, fault));
    let plans = package.plans.keys().flat_map(|plan| {
        let context = context(plan);
        let faults = situations(package, &context)
            .into_iter()
            .flat_map(move |at| davit_render::faults(package, &context, &at));
        faults.map(move |fault| (plan.as_str(), fault))
    });
    let mut faults: Vec<_> = plans.chain(manifest).collect();
    faults.sort_by_key(|(plan, _)| *plan != DEPLOY);
    for (plan, fault) in faults {
        let is_error = match &fault {
            // A stand-in may be at fault, and so may what stands for an operation or an earlier run.
            RenderError::Fault(problem) => {
                is_exact(problem) && (plan == DEPLOY || package.dialect == Dialect::Kudo)
            }
            RenderError::Input(_) if package.is_part => true,
            _ => continue,
        };
        is_sound &= !is_error || plan != DEPLOY;
        let mut finding = Finding::of(&package.name, &fault.into());
        let is_there = |it: &Finding| {
            finding.line > 0
                && (&it.package, &it.file, it.line) == (&finding.package, &finding.file, finding.line)
        };
        if findings.errors.iter().any(is_there) {
            continue;
        } else if is_error {
            add(&mut findings.errors, finding);
        } else {
            finding.message = format!("plan {plan} does not render: {}", finding.message);
            add(&mut findings.warnings, finding);
        }
    }
    is_sound
}
