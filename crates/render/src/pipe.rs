//! A Pipe task: the pod that makes the files, and the objects that are to hold them.

use davit_api::Object;
use davit_package::{LIFECYCLE, Pipe, PipeFile, Task};
use serde_json::{Value, json};

use crate::plan::{Bound, Renderer};
use crate::scope::{Place, Scope};
use crate::{Manifest, RenderError, Work, documents};

#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub task: String,
    /// With its init container alone.
    pub pod: Manifest,
    /// Where that one has the volume for the files.
    pub mount: Value,
    /// The image of the container that reads them, unless it is empty.
    pub image: String,
    pub outlets: Vec<Outlet>,
    /// Whether each run makes the results anew: the plan is an action such as a backup, and not a state.
    pub each_time: bool,
    /// Whether the results are kept as data: nothing says that the pod would give the same again.
    pub is_precious: bool,
}

impl Pipeline {
    /// What of a pod its results follow from. A newer image is no reason to replace a key.
    pub fn essence(pod: &Value, holds_keys: bool) -> Value {
        let spec = &pod["spec"];
        if !holds_keys {
            return spec.clone();
        }
        let mut init = spec.items(&["initContainers"]).first().cloned().unwrap_or_default();
        init.map_mut(&[])
            .retain(|key, _| ["command", "args", "env", "envFrom", "volumeMounts"].contains(&key.as_str()));
        json!({"initContainers": [init], "volumes": spec["volumes"]})
    }
}

fn has_secret(pipe: &Pipe) -> bool {
    pipe.files.iter().any(|file| file.kind == "Secret")
}

/// Whether a template's text may read this key of `.Pipes`.
fn reads(text: &str, key: &str) -> bool {
    let (field, is_part) = (format!(".Pipes.{key}"), |c: char| c.is_alphanumeric() || c == '_');
    text.match_indices(&field).any(|(at, _)| !text[at + field.len()..].starts_with(is_part))
        || text.contains(&format!(".Pipes \"{key}\""))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outlet {
    pub file: PipeFile,
    /// Without data.
    pub manifest: Manifest,
}

/// The mount that holds the files, or what is wrong with the pod.
fn mount(pod: &Value, pipe: &Pipe) -> Result<Value, String> {
    let spec = &pod["spec"];
    let ([init], []) = (spec.items(&["initContainers"]), spec.items(&["containers"])) else {
        return Err("must have one init container, and no containers".into());
    };
    let scratch: Vec<_> =
        spec.items(&["volumes"]).iter().filter(|volume| volume.get("emptyDir").is_some()).collect();
    let [volume] = scratch[..] else { return Err("must have exactly one emptyDir volume".into()) };
    let mount = init.items(&["volumeMounts"]).iter().find(|mount| mount["name"] == volume["name"]);
    let mount = mount.ok_or("must mount its emptyDir volume in its init container")?;
    let folder = format!("{}/", mount.text(&["mountPath"]).trim_end_matches('/'));
    let is_outside = |path: &&str| !path.starts_with(&folder) || path.split('/').any(|part| part == "..");
    if let Some(path) = pipe.files.iter().map(PipeFile::path).find(is_outside) {
        return Err(format!("has its emptyDir volume at {folder}, and {path} is not in there"));
    }
    if !matches!(spec.text(&["restartPolicy"]), "" | "OnFailure") {
        return Err("must have the restartPolicy OnFailure, or none".into());
    }
    Ok(mount.clone())
}

impl Renderer<'_> {
    /// Whether the plan is an action such as a backup, and not a state.
    fn is_action(&self) -> bool {
        let Scope { package, context, situation, .. } = self.scope;
        !LIFECYCLE.contains(&context.plan.as_str())
            && package.parameters.iter().all(|parameter| parameter.trigger.as_ref() != Some(&context.plan))
            || situation.operation.is_some()
    }

    pub fn pipe(&mut self, place: &Place, task: &str, pipe: &Pipe) -> Result<Work, RenderError> {
        let (context, each_time) = (self.scope.context, self.is_action());
        if !each_time && self.has_inherited(place, pipe) {
            self.warn(format!("the Pipe task {task} is skipped, and the results that KUDO made stay"));
            return Ok(Work::Nothing);
        }
        let repeated = place.item.as_ref().map(|_| "a Pipe task cannot be in a step with forEach".into());
        if let Some(fault) = pipe.fault().or(repeated) {
            return Err(RenderError::Input(format!("task {task}: {fault}")));
        }

        let name = |last: &str| context.pipe_name(place.phase, place.step, task, last);
        let (source, output) = self.scope.file(&pipe.pod, place)?;
        let mut pods = documents::read_as(&pipe.pod, source, &output, Some(&name("pipepod")))?;
        let (line, count) = (pods.first().map_or(0, |pod| pod.line), pods.len());
        let refuse =
            |fault: &str| self.scope.problem(&pipe.pod, line, format!("the pod of task {task} {fault}"));
        let mut pod = (pods.pop().filter(|pod| count == 1 && pod.object.type_name() == ("", "Pod")))
            .ok_or_else(|| refuse("must be exactly one Pod"))?;
        let mount = mount(&pod.object, pipe).map_err(|fault| refuse(&fault))?;
        pod.object.set(&["spec", "restartPolicy"], "OnFailure");
        pod.object.annotate("kudo.dev/pipepod", "true");

        let mut outlets = Vec::new();
        for file in &pipe.files {
            let object =
                json!({"apiVersion": "v1", "kind": file.kind, "metadata": {"name": name(&file.key)}});
            let manifest = self.finish(Manifest::new(object, &pipe.pod, line), Bound::Here)?;
            outlets.extend(manifest.map(|manifest| Outlet { file: file.clone(), manifest }));
        }
        let (task, image) = (task.into(), pipe.image.clone());
        let is_precious = has_secret(pipe) && self.scope.situation.operation.is_none();
        Ok(match self.finish(pod, Bound::Here)? {
            Some(pod) => {
                Work::Pipe(Box::new(Pipeline { task, pod, mount, image, outlets, each_time, is_precious }))
            }
            None => Work::Nothing,
        })
    }

    /// Whether KUDO's results stand, and no argument that has changed since bears on them.
    fn has_inherited(&mut self, place: &Place, pipe: &Pipe) -> bool {
        let Scope { situation, package, .. } = self.scope;
        let stands = |key| {
            situation
                .inherited
                .as_ref()
                .zip(self.scope.pipes.get(key))
                .is_some_and(|(all, name)| all.contains(name))
        };
        if pipe.files.is_empty() || !pipe.keys().all(stands) {
            return false;
        }
        let Some(earlier) = situation.previous.as_ref().filter(|it| it.version == package.version.as_str())
        else {
            return true;
        };
        let pod = |scope: &mut Scope| {
            let (source, output) = scope.file(&pipe.pod, place).ok()?;
            let pod = documents::read_as(&pipe.pod, source, &output, Some("pod")).ok()?.pop()?;
            Some(Pipeline::essence(&pod.object, has_secret(pipe)))
        };
        let now = pod(&mut self.scope);
        let arguments = std::mem::replace(&mut self.scope.arguments, earlier.arguments.clone());
        let before = pod(&mut self.scope);
        self.scope.arguments = arguments;
        now == before
    }

    /// Drops each Pipe whose results templates could use, and under these arguments do not. That is known only once
    /// the whole plan is rendered.
    pub fn settle_pipes<'w>(&mut self, works: impl Iterator<Item = &'w mut Work>) -> Result<(), RenderError> {
        let package = self.scope.package;
        let keys = |task: &str| match package.tasks.get(task) {
            Some(Task::Pipe(pipe)) => pipe.keys().collect(),
            _ => Vec::new(),
        };
        let used = std::mem::take(&mut self.scope.used_pipes);
        let is_used = |task: &str| keys(task).iter().any(|key| used.contains(*key));
        let is_optional = |task: &str| {
            let mut templates = package.files.iter().filter(|(path, _)| path.starts_with("templates/"));
            templates.any(|(_, text)| keys(task).iter().any(|key| reads(text, key)))
        };
        let skipped =
            |task: &str| format!("the Pipe task {task} is skipped, as nothing in the plan uses its results");
        for (task, fault) in std::mem::take(&mut self.faulty_pipes) {
            // An action that did nothing must not pass for one that has succeeded.
            if is_used(&task) || self.is_action() && !is_optional(&task) {
                return Err(fault);
            }
            self.warn(format!(
                "{}, and it cannot run: {}",
                skipped(&task),
                fault.to_string().lines().next().unwrap_or_default()
            ));
        }
        for work in works {
            if let Work::Pipe(pipeline) = work
                && !is_used(&pipeline.task)
                && is_optional(&pipeline.task)
            {
                self.warn(skipped(&pipeline.task));
                *work = Work::Nothing;
            }
        }
        Ok(())
    }
}
