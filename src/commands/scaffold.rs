//! `davit package new` and `davit package add`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use davit_api::catalog::Files;
use davit_package::{Addition, Dialect, Package};
use serde_json::{Value, json};

use crate::cli::{Add, Cluster, Edited, New, NewParameter, NewTask};
use crate::output::{self, shell_word};

const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Name }}-NAME\ndata: {}\n";
const POD: &str = "apiVersion: v1
kind: Pod
spec:
  volumes: [{name: out, emptyDir: {}}]
  initContainers:
    - name: write
      image: busybox:1.37
      command: [sh, -c, date >/out/result]
      volumeMounts: [{name: out, mountPath: /out}]
";

/// Whether to ask for what the flags leave out.
#[derive(Clone, Copy)]
struct Asking(bool);

impl Asking {
    fn optional(self, given: Option<String>, question: &str) -> Result<Option<String>> {
        if given.is_some() || !self.0 {
            return Ok(given);
        }
        let mut answer = String::new();
        write!(std::io::stderr(), "{question}: ")?;
        std::io::stdin().read_line(&mut answer)?;
        Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
    }

    fn needed(self, given: Option<String>, question: &str, flag: &str) -> Result<String> {
        self.optional(given, question)?.with_context(|| format!("give {flag}, as --help shows"))
    }

    fn list(self, given: Vec<String>, question: &str) -> Result<Vec<String>> {
        let answer = if given.is_empty() { self.optional(None, question)? } else { None };
        let items = answer.iter().flat_map(|text| text.split([',', ' '])).filter(|item| !item.is_empty());
        Ok(given.iter().cloned().chain(items.map(Into::into)).collect())
    }
}

pub fn new(cluster: &Cluster, command: New) -> Result<()> {
    let (ask, folder) = (Asking(command.interactive), &command.destination);
    let name = ask.needed(command.name, "Name", "the name")?;
    let version = ask.optional(None, "Version [0.1.0]")?.unwrap_or("0.1.0".into());
    let description = ask.optional(None, "Description")?.unwrap_or_default();
    let dialect = if cluster.as_kudo { Dialect::Kudo } else { Dialect::Davit };
    let files = davit_package::scaffold(dialect, &name, &version, &description)
        .map_err(|problem| anyhow!(problem.message))?;
    let mut paths =
        files.keys().map(String::as_str).chain(["operator.yml", "params.yml"]).map(|path| folder.join(path));
    if let Some(path) = paths.find(|path| !command.overwrite && path.exists()) {
        bail!("{} exists; give --overwrite to replace it, or another folder with -d", path.display());
    }
    for (path, text) in &files {
        davit_repository::save(&folder.join(path), text.as_bytes(), true)?;
        output::result(folder.join(path).display());
    }
    output::note(format_args!("To run its test: davit test {}", shell_word(&folder.to_string_lossy())));
    Ok(())
}

fn find(folder: &Path, stem: &str) -> Option<String> {
    ["yaml", "yml"]
        .map(|ending| format!("{stem}.{ending}"))
        .into_iter()
        .find(|name| folder.join(name).is_file())
}

impl Edited {
    fn folder(&self) -> Result<PathBuf> {
        let places = self.dir.clone().map_or_else(|| vec![".".into(), "operator".into()], |dir| vec![dir]);
        let found = places.into_iter().find(|place| find(place, "operator").is_some());
        found.context("there is no operator.yaml here; give --dir, or run `davit package new NAME`")
    }

    fn asking(&self, name: &Option<String>) -> Asking {
        Asking(self.interactive || name.is_none())
    }
}

pub fn add(command: Add) -> Result<()> {
    match command {
        Add::Maintainer { name, email, edited } => {
            let (folder, ask) = (edited.folder()?, edited.asking(&name));
            let fields = vec![
                ("name", json!(ask.needed(name, "Name", "the name")?)),
                ("email", json!(ask.optional(email, "Email")?)),
            ];
            write(&folder, "operator", &Addition { key: "maintainers", name: None, fields }, Files::new())
        }
        Add::Plan { name, tasks, edited } => {
            let (folder, ask) = (edited.folder()?, edited.asking(&name));
            let (name, tasks) = (ask.needed(name, "Name", "the name")?, ask.list(tasks, "Tasks, in order")?);
            if tasks.is_empty() {
                bail!("a plan needs a task; give --task");
            }
            let steps: Value = tasks.iter().map(|task| json!({"name": task, "tasks": [task]})).collect();
            let phases = json!([{"name": "main", "strategy": "serial", "steps": steps}]);
            let fields = vec![("strategy", json!("serial")), ("phases", phases)];
            write(&folder, "operator", &Addition { key: "plans", name: Some(name), fields }, Files::new())
        }
        Add::Parameter(command) => parameter(command),
        Add::Task(command) => task(command),
    }
}

fn parameter(
    NewParameter { name, kind, default, description, trigger, required, edited }: NewParameter,
) -> Result<()> {
    let (folder, ask) = (edited.folder()?, edited.asking(&name));
    let name = ask.needed(name, "Name", "the name")?;
    let kind = ask.optional(kind, "Type [string]")?.unwrap_or("string".into());
    let default = match ask.optional(default, "Default")? {
        Some(text) if !matches!(kind.as_str(), "string" | "quantity" | "duration") => {
            davit_yaml::from_str(&text)
                .map_err(|error| anyhow!("the default is not YAML: {}", error.message))?
        }
        text => json!(text),
    };
    let description = ask.optional(description, "Description")?;
    let trigger = ask.optional(trigger, "The plan that a change runs")?;
    let required = required
        || default.is_null()
            && ask.optional(None, "Required [y/N]")?.is_some_and(|it| it.starts_with(['y', 'Y']));
    let fields = vec![
        ("name", json!(name)),
        ("description", json!(description)),
        ("type", json!(kind)),
        ("required", json!((required || default.is_null()).then_some(required))),
        ("default", default),
        ("trigger", json!(trigger)),
    ];
    write(&folder, "params", &Addition { key: "parameters", name: None, fields }, Files::new())
}

fn task(NewTask { name, kind, resources, parameter, package, edited }: NewTask) -> Result<()> {
    let (folder, ask) = (edited.folder()?, edited.asking(&name));
    let name = ask.needed(name, "Name", "the name")?;
    let kind = ask.optional(kind, "Kind [Apply]")?.unwrap_or("Apply".into());
    let mut templates = Vec::new();
    if !matches!(kind.as_str(), "Dummy" | "KudoOperator") {
        templates = ask.list(resources, &format!("Templates [{name}.yaml]"))?;
        templates.extend(templates.is_empty().then(|| format!("{name}.yaml")));
    }
    let spec = match kind.as_str() {
        "Dummy" => json!({"done": true}),
        "KudoOperator" => json!({"package": ask.needed(package, "Package", "--package")?}),
        "Toggle" => {
            json!({"parameter": ask.needed(parameter, "Parameter", "--parameter")?, "resources": templates})
        }
        "Pipe" => {
            json!({"pod": templates.first(), "pipe": [{"file": "/out/result", "kind": "ConfigMap", "key": "result"}]})
        }
        _ => json!({"resources": templates}),
    };
    let mut new = Files::new();
    for template in &templates {
        let path = format!("templates/{template}");
        if !Package::includes(&path) {
            bail!("{template} must name a .yaml file under templates/");
        } else if !folder.join(&path).exists() {
            let role = template
                .split('.')
                .next()
                .unwrap_or_default()
                .to_lowercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            new.insert(path, if kind == "Pipe" { POD.into() } else { OBJECT.replace("NAME", &role) });
        }
    }
    let fields = vec![("name", json!(name)), ("kind", json!(kind)), ("spec", spec)];
    write(&folder, "operator", &Addition { key: "tasks", name: None, fields }, new)
}

/// Writes nothing if the addition would be a new fault in the package.
fn write(folder: &Path, stem: &str, addition: &Addition, new: Files) -> Result<()> {
    let name = find(folder, stem).unwrap_or_else(|| format!("{stem}.yaml"));
    let path = folder.join(&name);
    let old = if path.exists() { davit_repository::read_text(&path)? } else { String::new() };
    let text = addition.apply(&old).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;

    let mut files = davit_repository::read_files(folder)?;
    let (_, known) = Package::examine(files.clone());
    files.extend(new.clone().into_iter().chain([(name, text.clone())]));
    if let Some(fault) =
        Package::examine(files).1.iter().find(|fault| known.iter().all(|it| it.message != fault.message))
    {
        bail!("{}\nNothing was changed.", fault.message);
    }
    for (path, text) in &new {
        davit_repository::save(&folder.join(path), text.as_bytes(), false)?;
        output::result(format_args!("{} created", folder.join(path).display()));
    }
    let bytes = davit_migrate::encode_like(&std::fs::read(&path).unwrap_or_default(), &old, &text);
    davit_repository::save(&path, &bytes, true)?;
    output::result(format_args!("{} updated", path.display()));
    Ok(())
}
