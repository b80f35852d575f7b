//! Copies the bundles in `$DAVIT_BUNDLES` to where `include_dir!` finds them. Nothing is downloaded.

use std::path::Path;
use std::{env, fs, io};

fn main() -> Result<(), String> {
    // The compiler does not know that `include_dir!` read these files.
    println!("cargo::rerun-if-changed=../../packages");
    println!("cargo::rerun-if-env-changed=DAVIT_BUNDLES");

    let out = Path::new(&env::var_os("OUT_DIR").ok_or("cargo set no OUT_DIR")?).join("bundles");
    let cleared = if out.exists() { fs::remove_dir_all(&out) } else { Ok(()) };
    cleared.and_then(|()| fs::create_dir(&out)).map_err(|e| format!("{}: {e}", out.display()))?;

    let Some(given) = env::var_os("DAVIT_BUNDLES").filter(|dir| !dir.is_empty()) else { return Ok(()) };
    let root = Path::new("../..");
    let from = root.join(&given);
    println!("cargo::rerun-if-changed={}", from.display());
    match copy(&from, &root.join("packages"), &out) {
        Ok(0) => Err("it has no PACKAGE/GROUP.yaml".to_string()),
        copied => copied.map(drop).map_err(|error| error.to_string()),
    }
    .map_err(|cause| format!("DAVIT_BUNDLES={}: {cause}", given.display()))
}

/// Returns how many files it copied. `package` is the folder under `packages/` that they are for.
fn copy(from: &Path, package: &Path, to: &Path) -> io::Result<usize> {
    let mut copied = 0;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        let path = from.join(&name);
        if path.is_dir() && package.join(&name).is_dir() {
            copied += copy(&path, &package.join(&name), &to.join(&name))?;
        } else if path.extension().is_some_and(|e| e == "yaml") && package.join("operator.yaml").exists() {
            fs::create_dir_all(to)?;
            fs::write(to.join(&name), fs::read(&path)?)?;
            copied += 1;
        } else if !name.as_encoded_bytes().starts_with(b".") {
            let message = format!("{} is not PACKAGE/GROUP.yaml for a built-in package", name.display());
            return Err(io::Error::other(message));
        }
    }
    Ok(copied)
}
