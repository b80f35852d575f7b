//! A Pipe task: a pod writes files, and each becomes a Secret or a ConfigMap.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipe {
    /// The path of the pod's template.
    pub pod: String,
    pub files: Vec<PipeFile>,
    /// The image of the container that reads the files, unless it is empty.
    pub image: String,
}

/// As written. Installed packages have faulty ones, which matter only once the task is to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PipeFile {
    pub file: String,
    pub env_file: String,
    pub kind: String,
    pub key: String,
}

impl PipeFile {
    pub fn path(&self) -> &str {
        if self.file.is_empty() { &self.env_file } else { &self.file }
    }

    /// The key that a whole file is stored under.
    pub fn base_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    fn fault(&self) -> Option<String> {
        let Self { file, env_file, kind, key } = self;
        let is_of =
            |text: &str, more: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c));
        let fault = if !is_of(key, "_-") || !key.contains(|c: char| c.is_ascii_alphanumeric()) {
            "needs a key of letters, digits, _ and -".into()
        } else if file.is_empty() == env_file.is_empty() {
            "needs exactly one of file and envFile".into()
        } else if !matches!(kind.as_str(), "Secret" | "ConfigMap") {
            format!("needs the kind Secret or ConfigMap, not {kind:?}")
        } else if env_file.is_empty() && (self.base_name().is_empty() || !is_of(self.base_name(), "_-.")) {
            format!("has the file {file}, whose name must be letters, digits, _, - and dots")
        } else {
            return None;
        };
        Some(format!("the pipe {key} {fault}"))
    }
}

impl Pipe {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|file| &file.key)
    }

    /// A key, or any other part of a result's name, as the name has it.
    pub fn name_part(text: &str) -> String {
        text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")
    }

    /// Why the task cannot run, if it cannot.
    pub fn fault(&self) -> Option<String> {
        if self.files.is_empty() {
            return Some("it needs spec.pipe, a list of files".into());
        }
        let keys: Vec<_> = self.keys().collect();
        let clash = keys.iter().enumerate().find_map(|(at, key)| {
            let other = keys[..at].iter().find(|other| Self::name_part(other) == Self::name_part(key))?;
            Some(format!("the keys {other} and {key} give one object's name"))
        });
        self.files.iter().find_map(PipeFile::fault).or(clash)
    }
}
