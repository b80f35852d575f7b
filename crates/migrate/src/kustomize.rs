//! Patches and selectors, which name a kind and so stop matching when it changes.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use davit_api::{GroupKind, Object};
use davit_yaml::{Kind, Node};

use crate::Remark;
use crate::input::{Manifest, entry, line_of_kind, text_at};

/// With `.` and `..` resolved as far as the text allows.
pub(crate) fn plain_path(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

fn is_kustomization(manifest: &Manifest) -> bool {
    let stem = Path::new(&manifest.file.source.name).file_stem();
    let group = manifest.object.group_version().0;
    stem.is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"))
        || ["kustomize.config.k8s.io", "kustomize.toolkit.fluxcd.io"].contains(&group)
        || manifest.object["apiVersion"] == "builtin"
}

/// The files that kustomizations use as patches.
pub(crate) fn patch_files(manifests: &[Manifest]) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for manifest in manifests.iter().filter(|manifest| is_kustomization(manifest)) {
        let folder = Path::new(&manifest.file.source.name).parent().unwrap_or(Path::new(""));
        let patches =
            ["patches", "patchesStrategicMerge"].into_iter().flat_map(|key| manifest.object.items(&[key]));
        let paths = patches.filter_map(|patch| patch.as_str().or(patch["path"].as_str()));
        files.extend(paths.map(|path| plain_path(&folder.join(path))));
    }
    files
}

/// A warning for each place in this object that selects or patches one of these kinds.
pub(crate) fn references(manifest: &Manifest, kinds: &BTreeSet<GroupKind>) -> Vec<Remark> {
    let search = Search { kinds, is_kustomization: is_kustomization(manifest), text: &manifest.file.text };
    let mut lines = BTreeSet::new();
    if let Kind::Map(entries) = &manifest.node.kind {
        let own = entries.iter().filter(|entry| !["metadata", "status"].contains(&entry.key.as_str()));
        own.for_each(|entry| search.within(&entry.value, &mut lines));
    }
    let message = "this names the kind that an instance had before the rewrite, and will no longer match it; \
                   give it the new group, kind and paths yourself";
    let doubt =
        "this selects objects of any kind; if one is an instance, give the patch the new paths yourself";
    let remark = |line, message: &str| Remark {
        file: manifest.file.source.name.clone(),
        line,
        message: message.into(),
    };
    let doubtful = if search.is_kustomization { open_selectors(manifest.node, kinds) } else { Vec::new() };
    let doubtful = doubtful.into_iter().map(|line| remark(line, doubt));
    lines.into_iter().map(|line| remark(line, message)).chain(doubtful).collect()
}

/// The lines of the targets that name no kind, of patches and replacements that may reach into a `spec`.
fn open_selectors(node: &Node, kinds: &BTreeSet<GroupKind>) -> Vec<usize> {
    match &node.kind {
        Kind::List(items) => items.iter().flat_map(|item| open_selectors(item, kinds)).collect(),
        Kind::Map(entries) => {
            let reaches = || entry(node, "path").is_some() || node.to_json().to_string().contains("spec");
            let is_open = |selector: &Node| {
                matches!(selector.kind, Kind::Map(_))
                    && entry(selector, "kind").is_none()
                    && text_at(selector, "group")
                        .is_none_or(|group| kinds.iter().any(|old| old.group == group))
            };
            let own = entries.iter().filter(|it| ["target", "select"].contains(&it.key.as_str()));
            let own = own.filter(|it| is_open(&it.value) && reaches()).map(|it| it.line);
            own.chain(entries.iter().flat_map(|it| open_selectors(&it.value, kinds))).collect()
        }
        Kind::Scalar { .. } => Vec::new(),
    }
}

struct Search<'a> {
    kinds: &'a BTreeSet<GroupKind>,
    /// Elsewhere, a kind without a group may well be another's.
    is_kustomization: bool,
    text: &'a str,
}

impl Search<'_> {
    fn within(&self, node: &Node, lines: &mut BTreeSet<usize>) {
        match &node.kind {
            Kind::List(items) => items.iter().for_each(|item| self.within(item, lines)),
            Kind::Map(entries) => {
                let group =
                    (text_at(node, "group").or(text_at(node, "apiGroup")))
                        .or(text_at(node, "apiVersion").and_then(|version| version.split('/').next()));
                let is_named = |old: &GroupKind| {
                    text_at(node, "kind") == Some(&old.kind)
                        && group.map_or(self.is_kustomization, |g| g == old.group)
                };
                lines.extend(entry(node, "kind").filter(|_| self.kinds.iter().any(is_named)).map(|e| e.line));
                entries.iter().for_each(|entry| self.within(&entry.value, lines));
            }
            // A patch that is given as text.
            Kind::Scalar { text, .. } if self.is_kustomization => {
                let is_old =
                    |kind: &str| self.kinds.iter().any(|old| old.kind == kind && text.contains(&old.group));
                let before = || self.text.get(..node.span.start).unwrap_or_default().matches('\n').count();
                if line_of_kind(text, is_old).is_some() {
                    let written = self.text.get(node.span.clone()).unwrap_or_default();
                    lines.insert(before() + line_of_kind(written, is_old).unwrap_or(1));
                }
            }
            Kind::Scalar { .. } => {}
        }
    }
}
