//! Suites: packages that share definitions and templates. Each member becomes an ordinary package, so nothing
//! after loading knows of them.

mod expand;
mod write;

use davit_api::catalog::Files;
use davit_api::names::is_dns_label;
use davit_yaml::Entry;

use self::expand::{Expander, USE};
use self::write::Layout;
use crate::load::reader::{Manner, Reader};
use crate::{Dialect, Package, Problem};

const KEYS: &[&str] = &["apiVersion", "name", "description", "packages", "definitions"];
const EXPANDED: [&str; 4] = ["operator.yaml", "operator.yml", "params.yaml", "params.yml"];
const USED_AT: &str = "\n  It is used at ";

/// For each expanded file, where its lines came from.
type Origins = Vec<(&'static str, write::Places)>;

#[derive(Debug)]
pub struct Suite {
    pub name: String,
    pub description: String,
    /// The members' folders, in the order of installation.
    pub folders: Vec<String>,
    source: String,
    definitions: Vec<Entry>,
    templates: Files,
}

impl Suite {
    pub const FILE: &str = "suite.yaml";

    /// `source` is the text of suite.yaml, and `templates` are the files under templates/ beside it.
    pub fn load(source: String, templates: Files) -> Result<Suite, Problem> {
        let mut reader = Reader::new(Self::FILE, &source);
        reader.manner = Manner::Strict;
        let root = reader.document()?;
        let top = reader.section(&root, "the suite", KEYS)?;
        if reader.word(&top, "apiVersion", &[davit_api::API_VERSION])?.is_none() {
            let message = format!("the suite needs apiVersion: {}", davit_api::API_VERSION);
            return Err(reader.problem(top.line, message));
        }
        let name = reader.required(&top, "name")?;
        if !is_dns_label(&name) {
            let rule = "at most 63 lower-case letters, digits and inner dashes";
            return Err(reader.problem(top.line_of("name"), format!("the name {name:?} must be {rule}")));
        }
        let mut folders = Vec::new();
        for node in reader.list(&top, "packages")? {
            let folder = reader.scalar(node, "a package's folder")?;
            let fault = if folder.is_empty() || folder.starts_with('.') || folder.contains(['/', '\\']) {
                "must be the name of a folder beside suite.yaml"
            } else if folder == "templates" {
                "is the folder of the shared templates"
            } else if folders.contains(&folder) {
                "is listed twice"
            } else {
                folders.push(folder);
                continue;
            };
            return Err(reader.problem(node.line, format!("{folder:?} in packages {fault}")));
        }
        if folders.is_empty() {
            return Err(
                reader.problem(top.line_of("packages"), "the suite needs packages, a list of folders")
            );
        }
        let description = reader.text(&top, "description")?;
        let definitions = reader.map(&top, "definitions")?.to_vec();
        Expander::new(&definitions, &reader, &reader).check_definitions()?;
        Ok(Suite { name, description, folders, source, definitions, templates })
    }

    /// The package that these files in `folder` make. Its problems name files from the suite's folder.
    pub fn member(&self, folder: &str, own: &Files) -> Result<Package, Problem> {
        let place = |problem| self.place(folder, own, problem);
        let (files, _) = self.assemble(own, Layout::SameLines).map_err(place)?;
        let mut package = Package::load(files).map_err(|problem| place(self.sharpen(own, problem)))?;
        package.warnings = package.warnings.into_iter().map(place).collect();
        Ok(package)
    }

    /// Refuses members, given in the order of their folders, that could not be installed side by side.
    pub fn check_members(&self, members: &[Package]) -> Result<(), Problem> {
        let mut taken = std::collections::BTreeMap::new();
        for (folder, member) in self.folders.iter().zip(members) {
            let apis = member.operations.values().map(|operation| &operation.api);
            let apis = apis.chain(member.has_instances().then_some(&member.api));
            let claims = apis.flat_map(|api| {
                let names = api.short_names.iter().chain([&api.plural]);
                let names = names.map(|name| format!("the resource {name}.{}", api.group));
                names.chain([format!("the kind {}", api.group_kind())])
            });
            for claim in [format!("the name {}", member.name)].into_iter().chain(claims) {
                if let Some(other) = taken.insert(claim.clone(), folder).filter(|other| *other != folder) {
                    return Err(Problem::in_file(
                        Self::FILE,
                        format!("{other} and {folder} both have {claim}"),
                    ));
                }
            }
        }
        Ok(())
    }

    /// The member's files with the shared templates, and with each `$use` replaced.
    fn assemble(&self, own: &Files, layout: Layout) -> Result<(Files, Origins), Problem> {
        let (mut files, mut places) = (self.templates.clone(), Vec::new());
        files.extend(own.clone());
        for file in EXPANDED {
            let Some(source) = own.get(file).filter(|source| source.contains(USE)) else { continue };
            let mut reader = Reader::new(file, source);
            let root = reader.document()?;
            let suite = Reader::new(Self::FILE, &self.source);
            if let Some(tree) = Expander::new(&self.definitions, &suite, &reader).document(&root)? {
                let (text, lines) = write::document(&tree, layout);
                files.insert(file.into(), text);
                places.push((file, lines));
            }
            // The dialect may come from a definition, and the new text no longer shows a repeated key.
            if crate::load::dialect(&files) == Dialect::Davit {
                reader.strictly(Reader::document)?;
            }
        }
        Ok((files, places))
    }

    /// A fault inside a definition is at first on the line that uses it. Loading again, with each value on a
    /// line of its own, finds its line in suite.yaml.
    fn sharpen(&self, own: &Files, problem: Problem) -> Problem {
        let Ok((files, places)) = self.assemble(own, Layout::Spread) else { return problem };
        let Err(again) = Package::load(files) else { return problem };
        let lines = places.iter().find(|(file, _)| *file == again.file && *file == problem.file);
        match lines.and_then(|(_, lines)| lines.get(again.line.checked_sub(1)?)) {
            Some(&Some(line)) => {
                let message = format!("{}{USED_AT}{}:{}", problem.message, problem.file, problem.line);
                Problem::at(Self::FILE, &self.source, line, message)
            }
            _ => problem,
        }
    }

    fn place(&self, folder: &str, own: &Files, problem: Problem) -> Problem {
        let file = format!("{folder}/{}", problem.file);
        match own.get(&problem.file) {
            Some(source) => Problem::at(&file, source, problem.line, problem.message),
            None if problem.file == Self::FILE => Problem {
                message: problem.message.replace(USED_AT, &format!("{USED_AT}{folder}/")),
                ..problem
            },
            None if self.templates.contains_key(&problem.file) => problem,
            None => Problem { file, ..problem },
        }
    }
}
