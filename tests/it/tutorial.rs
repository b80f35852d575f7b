//! docs/tutorial.md: its `sh` blocks run in one shell, and each must print the `text` block that follows it.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::*;

const PAGE: &str = include_str!("../../docs/tutorial.md");

struct Block<'a> {
    commands: &'a str,
    /// It is fenced as `sh fails`.
    fails: bool,
    prints: &'a str,
}

fn blocks() -> Vec<Block<'static>> {
    let mut blocks: Vec<Block> = Vec::new();
    for fenced in PAGE.split("\n```").skip(1).step_by(2) {
        match fenced.split_once('\n').unwrap() {
            ("sh", commands) => blocks.push(Block { commands, fails: false, prints: "" }),
            ("sh fails", commands) => blocks.push(Block { commands, fails: true, prints: "" }),
            ("text", prints) => blocks.last_mut().unwrap().prints = prints,
            (other, _) => panic!("a block of {other:?} would go unchecked"),
        }
    }
    blocks
}

/// Whether `line` is `pattern`, in which `...` is any text. The width of spaces does not count.
fn fits(line: &str, pattern: &str) -> bool {
    fn words_fit(line: &[&str], pattern: &[&str]) -> bool {
        match pattern.split_first() {
            None => line.is_empty(),
            Some((&"...", rest)) => (0..=line.len()).any(|skipped| words_fit(&line[skipped..], rest)),
            Some((word, rest)) => line.first() == Some(word) && words_fit(&line[1..], rest),
        }
    }
    words_fit(&line.split_whitespace().collect::<Vec<_>>(), &pattern.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn the_tutorial_does_what_it_says() {
    struct Running<'a>(&'a Path);
    impl Drop for Running<'_> {
        fn drop(&mut self) {
            run(Command::new(DAVIT).args(["sandbox", "down"]).env("XDG_STATE_HOME", self.0));
        }
    }
    let (folder, state) = (scratch(), scratch());
    let _running = Running(state.path());
    let blocks = blocks();
    assert!(blocks.iter().filter(|block| !block.prints.is_empty()).count() >= 5);

    let mut script = String::from("set -e\n");
    for (number, Block { commands, fails, .. }) in blocks.iter().enumerate() {
        writeln!(script, "exec >\"$XDG_STATE_HOME/{number}\" 2>&1").unwrap();
        match fails {
            true => writeln!(script, "if {commands}\nthen exit 1; fi").unwrap(),
            false => writeln!(script, "{commands}").unwrap(),
        }
    }
    let ours = [Path::new(DAVIT), &programs().kubectl].map(|program| program.parent().unwrap().to_owned());
    let path =
        env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script])
        .current_dir(folder.path())
        .env("PATH", path)
        .env("KUBECONFIG", "/dev/null/none");
    let ran = run(shell.env("XDG_STATE_HOME", state.path()).env("KUBECACHEDIR", state.path().join("cache")));

    let outputs: Vec<_> = (0..blocks.len())
        .map_while(|number| fs::read_to_string(state.path().join(number.to_string())).ok())
        .collect();
    let (block, output) = blocks.iter().zip(&outputs).next_back().unwrap_or_else(|| panic!("{ran:?}"));
    assert!(
        ran.success && outputs.len() == blocks.len(),
        "{}\nended the tutorial with:\n{output}",
        block.commands
    );
    for (block, output) in blocks.iter().zip(&outputs) {
        assert!(!output.contains("warning"), "{}\nwarns:\n{output}", block.commands);
        let mut lines = output.lines();
        for pattern in block.prints.lines().filter(|pattern| *pattern != "...") {
            assert!(
                lines.any(|line| fits(line, pattern)),
                "{}\nshould print {pattern:?}, and printed:\n{output}",
                block.commands
            );
        }
    }
}
