//! Renders each task of a plan into the work that it stands for.

use std::collections::BTreeMap;

use davit_package::{Package, Phase, Plan, Problem, Step, Task, parse_bool, text_of};
use davit_template::{Budget, Environment, ErrorKind};
use serde_json::Value;

use crate::{Context, Form, documents, prepare};

/// The most objects that one plan may name.
const MAX_OBJECTS: usize = 5000;

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub object: Value,
    pub file: String,
    pub line: usize,
    /// For a Secret: the keys whose values came from randomness.
    pub generated: Vec<String>,
}

impl Manifest {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Apply(Vec<Manifest>),
    Delete(Vec<Manifest>),
    /// A Toggle that is off. Unlike a Delete task, it is no request to delete data.
    Withdraw(Vec<Manifest>),
    Nothing,
    /// Never finishes, for this reason.
    Wait(String),
    Fail(String),
    /// A task that this release cannot run. The plan must not start.
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RenderedPlan {
    pub plan: Plan<Work>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Fault(#[from] Problem),
    /// The template called `fail`: it refuses these arguments, and may take others.
    #[error(transparent)]
    Refused(Problem),
    #[error("{0}")]
    Input(String),
}

impl RenderedPlan {
    /// What the plan applies, in order.
    pub fn applied(&self) -> impl Iterator<Item = &Manifest> {
        self.plan.tasks().flat_map(|(_, _, work)| match work {
            Work::Apply(manifests) => manifests.as_slice(),
            _ => &[],
        })
    }

    /// Why the plan cannot be run, if it cannot.
    pub fn unsupported(&self) -> Option<&str> {
        self.plan.tasks().find_map(|(_, _, work)| match work {
            Work::Unsupported(reason) => Some(reason.as_str()),
            _ => None,
        })
    }
}

struct Renderer<'a> {
    package: &'a Package,
    context: &'a Context,
    pipes: BTreeMap<String, String>,
    budget: Budget,
    objects: usize,
    /// The keys of the Pipe results that some template's output names.
    used_pipes: Vec<String>,
    warnings: Vec<String>,
}

pub fn render(package: &Package, context: &Context) -> Result<RenderedPlan, RenderError> {
    let plan = package.plan(&context.plan).map_err(RenderError::Input)?;
    let mut renderer = Renderer {
        package,
        context,
        pipes: context.pipes(package, plan),
        budget: Budget::default(),
        objects: 0,
        used_pipes: Vec::new(),
        warnings: Vec::new(),
    };
    let mut phases = Vec::new();
    for phase in &plan.phases {
        let mut steps = Vec::new();
        for step in &phase.steps {
            let tasks = step.tasks.iter().map(|task| renderer.task(&phase.name, &step.name, task));
            steps.push(Step {
                name: step.name.clone(),
                tasks: tasks.collect::<Result<_, _>>()?,
                control: step.control.clone(),
            });
        }
        phases.push(Phase { name: phase.name.clone(), strategy: phase.strategy, steps });
    }

    // Whether a Pipe is needed is known only once the steps after it are rendered.
    let works = phases.iter_mut().flat_map(|phase| &mut phase.steps).flat_map(|step| &mut step.tasks);
    for (work, (_, _, name)) in works.zip(plan.tasks()) {
        if let Some(Task::Pipe { keys, .. }) = package.tasks.get(name)
            && !keys.iter().any(|key| renderer.used_pipes.contains(key))
        {
            *work = Work::Nothing;
            renderer
                .warn(format!("the Pipe task {name} is skipped, as nothing in the plan uses its results"));
        }
    }
    Ok(RenderedPlan {
        plan: Plan { strategy: plan.strategy, phases, on_failure: None, auto_rollback: false },
        warnings: renderer.warnings,
    })
}

impl Renderer<'_> {
    fn warn(&mut self, warning: String) {
        if self.context.form == Form::Prepared && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn task(&mut self, phase: &str, step: &str, name: &str) -> Result<Work, RenderError> {
        let unsupported =
            |kind| Work::Unsupported(format!("task {name} is a {kind} task, which this release cannot run"));
        let task =
            self.package.tasks.get(name).ok_or_else(|| RenderError::Input(format!("no task {name}")))?;
        Ok(match task {
            Task::Apply { templates } => Work::Apply(self.templates(phase, step, templates)?),
            Task::Delete { templates } => Work::Delete(self.templates(phase, step, templates)?),
            Task::Toggle { parameter, templates } => {
                let on = self.toggle(name, parameter)?;
                let manifests = self.templates(phase, step, templates)?;
                if on { Work::Apply(manifests) } else { Work::Withdraw(manifests) }
            }
            Task::Dummy { error: true, fatal: true, .. } => {
                Work::Fail(format!("the Dummy task {name} fails on purpose"))
            }
            Task::Dummy { error: true, .. } => {
                Work::Wait(format!("the Dummy task {name} reports an error on purpose"))
            }
            Task::Dummy { done: false, .. } => Work::Wait(format!("the Dummy task {name} never finishes")),
            Task::Dummy { .. } => Work::Nothing,
            Task::Wait(_) | Task::Exec(_) | Task::Restart { .. } | Task::Pipe { .. } => unsupported("Pipe"),
            Task::KudoOperator { .. } => unsupported("KudoOperator"),
        })
    }

    fn toggle(&self, task: &str, parameter: &str) -> Result<bool, RenderError> {
        let parameter = self.package.find_parameter(parameter).map_err(|e| RenderError::Input(e.0))?;
        let text = parameter.value(&self.context.arguments).map(text_of).unwrap_or_default();
        parse_bool(&text).ok_or_else(|| {
            RenderError::Input(format!(
                "{} must be true or false, not {text:?}: task {task} toggles on it",
                parameter.title()
            ))
        })
    }

    fn templates(&mut self, phase: &str, step: &str, paths: &[String]) -> Result<Vec<Manifest>, RenderError> {
        let Self { package, context, .. } = *self;
        let environment = Environment { now: context.now, seed: context.seed };
        let mut manifests = Vec::new();
        for path in paths {
            let (Some(template), Some(source)) = (package.templates.get(path), package.files.get(path))
            else {
                return Err(Problem::in_file(path, "the template is missing").into());
            };
            let data = context.data(package, &self.pipes, phase, step);
            let output =
                template.render(&data, &environment, &mut self.budget).map_err(|e| match e.kind {
                    ErrorKind::Failed => RenderError::Refused(e.into()),
                    _ => RenderError::Fault(e.into()),
                })?;
            let used = self.pipes.iter().filter(|(_, name)| output.text.contains(name.as_str()));
            self.used_pipes.extend(used.map(|(key, _)| key.clone()));

            for mut manifest in documents::read(path, source, &output)? {
                self.objects += 1;
                if self.objects > MAX_OBJECTS {
                    let message =
                        format!("the plan renders more than {MAX_OBJECTS} objects, which is the limit");
                    return Err(Problem::at(path, source, manifest.line, message).into());
                }
                if context.form == Form::Prepared {
                    let mut notes = Vec::new();
                    let kept = prepare::prepare(&mut manifest.object, package, context, &mut notes)
                        .map_err(|message| Problem::at(path, source, manifest.line, message))?;
                    notes.into_iter().for_each(|note| self.warn(format!("{}: {note}", manifest.place())));
                    if !kept {
                        continue;
                    }
                }
                manifests.push(manifest);
            }
        }
        Ok(manifests)
    }
}
