//! Renders each task of a plan into the work that it stands for.

use std::collections::BTreeSet;

use davit_package::{
    Bundle, Dialect, Exec, Package, Phase, Plan, Pods, Predecessor, Problem, Task, parse_bool, text_of,
};

use crate::scope::{Place, Scope};
use crate::{
    Check, Command, Context, Form, Manifest, RenderedPlan, Situation, Work, documents, prepare, shared,
};

/// The most objects that one plan may name.
const MAX_OBJECTS: usize = 5000;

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

pub(crate) struct Renderer<'a> {
    pub scope: Scope<'a>,
    objects: usize,
    /// The keys of the Pipe results that some template's output names.
    used_pipes: Vec<String>,
    predecessors: Vec<Predecessor<String>>,
    warnings: Vec<String>,
}

fn unsupported(task: &str, kind: &str) -> Work {
    Work::Unsupported(format!("task {task} is a {kind} task, which this release cannot run"))
}

/// Renders a plan as for a new instance.
pub fn render(package: &Package, context: &Context) -> Result<RenderedPlan, RenderError> {
    render_in(package, context, &Situation::default())
}

pub fn render_in(
    package: &Package,
    context: &Context,
    situation: &Situation,
) -> Result<RenderedPlan, RenderError> {
    let plan = package.plan(&context.plan).map_err(RenderError::Input)?;
    let mut scope = Scope::new(package, context, situation);
    scope.pipes = context.pipes(package, plan);
    let predecessors = package.adopt.iter().map(|rule| scope.predecessor(rule)).collect::<Result<_, _>>()?;
    let mut renderer =
        Renderer { scope, objects: 0, predecessors, used_pipes: Vec::new(), warnings: Vec::new() };
    let (mut phases, mut sequels) = (Vec::new(), BTreeSet::new());
    for phase in &plan.phases {
        let mut steps = Vec::new();
        for step in &phase.steps {
            let first = steps.len();
            steps.extend(renderer.step(&phase.name, step)?);
            sequels.extend((first + 1..steps.len()).map(|position| (phases.len(), position)));
        }
        phases.push(Phase { name: phase.name.clone(), strategy: phase.strategy, steps });
    }

    // Whether a Pipe is needed is known only once the steps after it are rendered.
    for (_, _, name) in plan.tasks() {
        if let Some(Task::Pipe { keys, .. }) = package.tasks.get(name)
            && !keys.iter().any(|key| renderer.used_pipes.contains(key))
        {
            let pipe = unsupported(name, "Pipe");
            let works = phases.iter_mut().flat_map(|phase| &mut phase.steps).flat_map(|step| &mut step.tasks);
            works.filter(|work| **work == pipe).for_each(|work| *work = Work::Nothing);
            renderer
                .warn(format!("the Pipe task {name} is skipped, as nothing in the plan uses its results"));
        }
    }
    let Plan { strategy, auto_rollback, .. } = *plan;
    let plan = Plan { strategy, phases, on_failure: plan.on_failure.clone(), auto_rollback };
    let rendered =
        RenderedPlan { plan, sequels, predecessors: renderer.predecessors, warnings: renderer.warnings };
    if package.is_part {
        shared::refuse_duplicates(&rendered)?;
    }
    Ok(rendered)
}

impl Renderer<'_> {
    fn warn(&mut self, warning: String) {
        if self.scope.context.form == Form::Prepared && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn task(&mut self, place: &Place, name: &str) -> Result<Work, RenderError> {
        let package = self.scope.package;
        let task = package.tasks.get(name).ok_or_else(|| RenderError::Input(format!("no task {name}")))?;
        Ok(match task {
            Task::Apply { templates } => Work::Apply(self.templates(place, templates)?),
            Task::Delete { templates } => Work::Delete(self.templates(place, templates)?),
            Task::Toggle { parameter, templates } => {
                let on = self.toggle(name, parameter)?;
                let manifests = self.templates(place, templates)?;
                if on { Work::Apply(manifests) } else { Work::Withdraw(manifests) }
            }
            Task::Bundle(bundle) => Work::Apply(self.bundle(name, bundle)?),
            Task::Wait(wait) => Work::Check(Box::new(Check {
                kind: wait.object.kind.clone(),
                name: self.scope.text_at(&wait.object.name, place)?,
                until: wait.until.clone(),
                fail_when: wait.fail_when.clone(),
                variables: self.scope.variables_at(place),
            })),
            Task::Exec(exec) => Work::Exec(Box::new(self.command(place, name, exec)?)),
            Task::Restart { pod } => Work::Restart { pod: self.scope.text_at(pod, place)? },
            Task::Dummy { error: true, fatal: true, .. } => {
                Work::Fail(format!("the Dummy task {name} fails on purpose"))
            }
            Task::Dummy { error: true, .. } => {
                Work::Wait(format!("the Dummy task {name} reports an error on purpose"))
            }
            Task::Dummy { done: false, .. } => Work::Wait(format!("the Dummy task {name} never finishes")),
            Task::Dummy { .. } => Work::Nothing,
            Task::Pipe { keys, .. } if self.has_inherited(keys) => {
                self.warn(format!("the Pipe task {name} is skipped, and the results that KUDO made stay"));
                Work::Nothing
            }
            Task::Pipe { .. } => unsupported(name, "Pipe"),
            Task::KudoOperator { package, child }
                if self.scope.situation.inherited.is_some() && !child.version.is_empty() =>
            {
                let manifest = crate::child::instance(&mut self.scope, package, child)?;
                Work::Apply(Vec::from_iter(self.finish(manifest, false)?))
            }
            Task::KudoOperator { .. } => unsupported(name, "KudoOperator"),
        })
    }

    fn has_inherited(&self, keys: &[String]) -> bool {
        let Scope { situation, pipes, .. } = &self.scope;
        let stands = |key| {
            situation.inherited.as_ref().zip(pipes.get(key)).is_some_and(|(all, name)| all.contains(name))
        };
        !keys.is_empty() && keys.iter().all(stands)
    }

    fn command(&mut self, place: &Place, task: &str, exec: &Exec) -> Result<Command, RenderError> {
        let mut text = |text| self.scope.text_at(text, place);
        let pods = match &exec.pods {
            Pods::Named(name) => Pods::Named(text(name)?),
            Pods::Selected { labels, one } => {
                let labels = labels.iter().map(|(key, value)| Ok((key.clone(), text(value)?)));
                Pods::Selected { labels: labels.collect::<Result<_, RenderError>>()?, one: *one }
            }
        };
        let arguments = exec.command.iter().map(text).collect::<Result<_, _>>()?;
        let stdin = exec.stdin.as_ref().map(|stdin| self.scope.hidden_text(stdin, place)).transpose()?;
        let stdin = stdin.map(|output| output.text);
        Ok(Command { task: task.into(), pods, container: exec.container.clone(), arguments, stdin })
    }

    fn toggle(&self, task: &str, parameter: &str) -> Result<bool, RenderError> {
        let parameter = self.scope.package.find_parameter(parameter).map_err(|e| RenderError::Input(e.0))?;
        let text = parameter.value(&self.scope.arguments).map(text_of).unwrap_or_default();
        if text.is_empty() && self.scope.package.dialect == Dialect::Davit {
            return Ok(false);
        }
        parse_bool(&text).ok_or_else(|| {
            RenderError::Input(format!(
                "{} must be true or false, not {text:?}: task {task} toggles on it",
                parameter.title()
            ))
        })
    }

    fn templates(&mut self, place: &Place, paths: &[String]) -> Result<Vec<Manifest>, RenderError> {
        let package = self.scope.package;
        let mut manifests = Vec::new();
        for path in paths {
            let (Some(template), Some(source)) = (package.templates.get(path), package.files.get(path))
            else {
                return Err(Problem::in_file(path, "the template is missing").into());
            };
            let output = self.scope.output(template, source, place)?;
            let used = self.scope.pipes.iter().filter(|(_, name)| output.text.contains(name.as_str()));
            self.used_pipes.extend(used.map(|(key, _)| key.clone()));

            for manifest in documents::read(path, source, &output)? {
                manifests.extend(self.finish(manifest, false)?);
            }
        }
        Ok(manifests)
    }

    fn bundle(&mut self, name: &str, bundle: &Bundle) -> Result<Vec<Manifest>, RenderError> {
        if let Some(fault) = bundle.fault() {
            return Err(RenderError::Input(format!("the bundle {name} {fault}")));
        }
        let mut manifests = Vec::new();
        for (line, object) in bundle.objects.iter().flat_map(|objects| objects.iter()).cloned() {
            manifests.extend(self.finish(Manifest::new(object, &bundle.file, line), true)?);
        }
        Ok(manifests)
    }

    /// The object in the form that was asked for, unless it is left out.
    fn finish(&mut self, mut manifest: Manifest, bundled: bool) -> Result<Option<Manifest>, Problem> {
        let Scope { package, context, .. } = self.scope;
        self.objects += 1;
        if self.objects > MAX_OBJECTS {
            let message = format!("the plan renders more than {MAX_OBJECTS} objects, which is the limit");
            return Err(self.scope.problem(&manifest.file, manifest.line, message));
        }
        if context.form == Form::Plain {
            return Ok(Some(manifest));
        }
        let mut notes = Vec::new();
        let kept = prepare::prepare(&mut manifest.object, package, context, &mut notes)
            .map_err(|message| self.scope.problem(&manifest.file, manifest.line, message))?;
        notes.into_iter().for_each(|note| self.warn(format!("{}: {note}", manifest.place())));
        shared::set_marks(&mut manifest.object, &self.predecessors, bundled);
        Ok(kept.then_some(manifest))
    }
}
