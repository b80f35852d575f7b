//! The compiler does not know that `include_dir!` read these files.

fn main() {
    println!("cargo::rerun-if-changed=../../packages");
}
