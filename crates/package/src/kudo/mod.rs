//! The `kudo.dev/v1beta1` dialect.

mod parameters;
mod plans;

use davit_api::catalog::Files;
use davit_api::names::is_dns_label;

use crate::names::{is_api_name, kind_of, plural_of};
use crate::reader::{Reader, Section};
use crate::{Api, Dialect, Maintainer, Package, Problem, Version};

const API_VERSION: &str = "kudo.dev/v1beta1";
const KEYS: &[&str] = &[
    "apiVersion",
    "name",
    "operatorVersion",
    "appVersion",
    "description",
    "url",
    "maintainers",
    "kudoVersion",
    "kubernetesVersion",
    "namespaceManifest",
    "api",
    "tasks",
    "plans",
];

pub(crate) fn load(files: Files) -> Result<Package, Problem> {
    let mut reader = open(&files, "operator")?;
    let mut params = open(&files, "params")?;
    let root = reader.document()?;
    let top = reader.section(&root, "the package", KEYS)?;
    check_dialect(&mut reader, &top)?;

    let name = reader.required(&top, "name")?;
    if !is_dns_label(&name) {
        let rule = "at most 63 lower-case letters, digits and inner dashes";
        return Err(reader.problem(top.line_of("name"), format!("the name {name:?} must be {rule}")));
    }
    let version = version(&mut reader, &top, "operatorVersion")?
        .ok_or_else(|| reader.problem(top.line, "the package needs operatorVersion"))?;

    let plan_names = plans::names(&reader, &top)?;
    let parameters = parameters::load(&mut params, &plan_names)?;
    let (tasks, templates) = plans::tasks(&mut reader, &top, &files, &parameters)?;
    let plans = plans::plans(&mut reader, &top, &tasks)?;

    Ok(Package {
        dialect: Dialect::Kudo,
        api: api(&mut reader, &top, &name)?,
        name,
        version,
        app_version: reader.text(&top, "appVersion")?,
        description: reader.text(&top, "description")?,
        url: reader.text(&top, "url")?,
        maintainers: maintainers(&mut reader, &top)?,
        kubernetes_version: self::version(&mut reader, &top, "kubernetesVersion")?,
        parameters,
        tasks,
        plans,
        shape: Default::default(),
        allow_rollback: true,
        operations: Default::default(),
        outputs: Vec::new(),
        health: Vec::new(),
        templates,
        warnings: reader.warnings.into_iter().chain(params.warnings).collect(),
        files,
    })
}

fn open<'a>(files: &'a Files, stem: &str) -> Result<Reader<'a>, Problem> {
    let (long, short) = (format!("{stem}.yaml"), format!("{stem}.yml"));
    match (files.get_key_value(&long), files.get_key_value(&short)) {
        (Some((file, source)), None) | (None, Some((file, source))) => Ok(Reader::new(file, source)),
        (Some(_), Some(_)) => {
            Err(Problem::in_file(&short, format!("the package has {long} too; remove one")))
        }
        (None, None) => Err(Problem::in_file(&long, "every package needs this file, and it is missing")),
    }
}

fn check_dialect(reader: &mut Reader, section: &Section) -> Result<(), Problem> {
    match reader.text(section, "apiVersion")?.as_str() {
        "" | API_VERSION => Ok(()),
        other => Err(reader.problem(
            section.line_of("apiVersion"),
            format!("apiVersion {other} is not one that this release reads; it reads {API_VERSION}"),
        )),
    }
}

fn version(reader: &mut Reader, section: &Section, key: &str) -> Result<Option<Version>, Problem> {
    let text = reader.text(section, key)?;
    match Version::parse(&text) {
        None if !text.is_empty() => {
            Err(reader
                .problem(section.line_of(key), format!("{key} {text:?} is not a version such as 1.2.3")))
        }
        version => Ok(version),
    }
}

fn maintainers(reader: &mut Reader, top: &Section) -> Result<Vec<Maintainer>, Problem> {
    (reader.list(top, "maintainers")?.iter())
        .map(|node| {
            let section = reader.section(node, "a maintainer", &["name", "email"])?;
            Ok(Maintainer { name: reader.text(&section, "name")?, email: reader.text(&section, "email")? })
        })
        .collect()
}

fn api(reader: &mut Reader, top: &Section, operator: &str) -> Result<Api, Problem> {
    let mut api = Api {
        group: format!("{operator}.{}", davit_api::GROUP),
        version: "v1".into(),
        kind: kind_of(operator),
        plural: String::new(),
        short_names: Vec::new(),
    };
    if let Some(node) = top.get("api") {
        let section = reader.section(node, "api", &["group", "version", "kind", "plural", "shortNames"])?;
        let Api { group, version, kind, plural, short_names } = &mut api;
        for (key, slot) in [("group", group), ("version", version), ("kind", kind), ("plural", plural)] {
            if section.get(key).is_some() {
                *slot = reader.required(&section, key)?;
            }
        }
        for node in reader.list(&section, "shortNames")? {
            short_names.push(reader.scalar(node, "a short name")?);
        }
    }
    if api.plural.is_empty() {
        api.plural = plural_of(&api.kind);
    }

    let refuse =
        |message| Err(reader.problem(top.get("api").map_or(top.line_of("name"), |n| n.line), message));
    if !api.kind.starts_with(|c: char| c.is_ascii_uppercase())
        || !api.kind.chars().all(|c| c.is_ascii_alphanumeric())
        || api.kind.len() > 59
    {
        let rule = "a capital and at most 58 letters and digits";
        return refuse(format!("{:?} cannot be a kind; set api.kind to {rule}", api.kind));
    }
    if !api.group.contains('.') || !api.group.split('.').all(is_dns_label) || api.crd_name().len() > 253 {
        return refuse(format!("api.group {:?} must be a domain such as db.example.com", api.group));
    }
    let dotted = format!(".{}", api.group);
    if api.group == davit_api::GROUP || dotted.ends_with(".k8s.io") || dotted.ends_with(".kubernetes.io") {
        return refuse(format!("api.group {} is reserved", api.group));
    }
    if let Some(name) =
        [&api.version, &api.plural].into_iter().chain(&api.short_names).find(|name| !is_api_name(name))
    {
        return refuse(format!("{name:?} in api must be lower-case letters and digits, a letter first"));
    }
    Ok(api)
}
