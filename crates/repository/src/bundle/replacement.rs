//! Where a bundle is in the folder that `--bundle-from` names.

use std::path::Path;

use davit_package::{Bundle, Source};

use super::inputs::Inputs;
use super::{Cause, kustomize};

/// `is_alone` says that the package has no other bundle, so that all of `dir` may be this one's.
pub(super) fn find(
    inputs: &mut Inputs,
    dir: &Path,
    group: &str,
    bundle: &Bundle,
    is_alone: bool,
) -> Result<(), Cause> {
    inputs.resolve(dir)?;
    let files = ["yaml", "yml", "json"].map(|extension| dir.join(format!("{group}.{extension}")));
    let own = files.into_iter().chain([dir.join(group)]).find(|path| path.exists());
    match own {
        // A repository may well have a file or a folder of the group's name, with something else in it.
        _ if is_alone && is_checkout(dir, &bundle.source) => add(inputs, dir, &bundle.source),
        Some(own) => add(inputs, &own, &bundle.source),
        None if is_alone => add(inputs, dir, &bundle.source),
        None => Err(format!("it has neither {group}.yaml nor a folder {group}")),
    }
}

fn paths(source: &Source) -> &[String] {
    match source {
        Source::Git { paths, .. } if paths.iter().any(|path| Path::new(path).file_name().is_some()) => paths,
        _ => &[],
    }
}

pub(super) fn is_checkout(dir: &Path, source: &Source) -> bool {
    !paths(source).is_empty() && paths(source).iter().all(|path| dir.join(path).exists())
}

fn add(inputs: &mut Inputs, path: &Path, source: &Source) -> Result<(), Cause> {
    // A checkout that lacks one of the paths is refused, rather than read as a folder of manifests.
    if paths(source).iter().any(|within| path.join(within).exists()) {
        return inputs.add_paths(path, paths(source));
    }
    if let Source::Git { tag: Some(tag), .. } = source
        && path.is_dir()
        && kustomize::file_in(path).is_none()
    {
        let mut tagged = inputs.entries(path)?;
        tagged.retain(|entry| entry.file_name().is_some_and(|name| holds(&name.to_string_lossy(), tag)));
        if !tagged.is_empty() {
            return tagged.iter().try_for_each(|entry| match is_checkout(entry, source) {
                true => inputs.add_paths(entry, paths(source)),
                false => inputs.add(entry),
            });
        }
    }
    inputs.add(path)
}

/// Whether the name has this tag in it, and not only a longer one such as v1.2.30 or v1.2.3-rc.1.
fn holds(name: &str, tag: &str) -> bool {
    name.match_indices(tag).any(|(at, _)| {
        let (before, after) = (&name[..at], &name[at + tag.len()..]);
        let is_digit = |c: char| c.is_ascii_digit();
        let before =
            if tag.starts_with(is_digit) { before.strip_suffix('v').unwrap_or(before) } else { before };
        let next = after.get(1..).unwrap_or_default();
        let is_early =
            |word| next.strip_prefix(word).is_some_and(|rest: &str| !rest.starts_with(char::is_alphabetic));
        let is_longer = before.ends_with(char::is_alphanumeric)
            || before.strip_suffix('.').is_some_and(|rest| rest.ends_with(is_digit))
            || after.starts_with(char::is_alphanumeric)
            || after.starts_with('.') && next.starts_with(is_digit)
            || ["rc", "alpha", "beta"].into_iter().any(is_early);
        !is_longer
    })
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn a_name_holds_a_tag_only_if_it_is_no_part_of_another() {
        for name in ["v1.2.3", "a-v1.2.3.yaml", "v1.2.3_a.json", "a.v1.2.3-rcs.yml", "é-v1.2.3-é"] {
            assert!(holds(name, "v1.2.3") && holds(name, "1.2.3"), "{name}");
        }
        for name in
            ["a-v1.2.30.yaml", "v1.2.3-rc.1.yaml", "v1.2.3-beta2", "v1.2.3.4.yaml", "v11.2.3", "v0.1.2.3"]
        {
            assert!(!holds(name, "v1.2.3") && !holds(name, "1.2.3"), "{name}");
        }
    }
}
