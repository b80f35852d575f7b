//! The name that the binary is called by, and the habits of KUDO's users.

use std::ffi::OsString;
use std::path::Path;

use clap::{ArgAction, CommandFactory, FromArgMatches};

use super::Cli;

const KUDO: &str = "kubectl-kudo";

/// `davit`, unless it is linked as a plugin of kubectl.
pub fn program() -> &'static str {
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_stem().unwrap_or_default();
    [KUDO, "kubectl-davit"].into_iter().find(|known| name == *known).unwrap_or("davit")
}

/// Its examples start with what the user types.
fn renamed(command: clap::Command, typed: &str) -> clap::Command {
    let help = command.get_after_help().map(|text| text.to_string().replace("davit ", &format!("{typed} ")));
    let command = if let Some(help) = help { command.after_help(help) } else { command };
    command.mut_subcommands(|inner| renamed(inner, typed))
}

fn is_switch(command: &clap::Command, long: &str) -> bool {
    command
        .get_arguments()
        .any(|it| it.get_long() == Some(long) && matches!(it.get_action(), ArgAction::SetTrue))
        || command.get_subcommands().any(|inner| is_switch(inner, long))
}

/// Go's flags may be written `--wait=true` and `--wait=false`.
fn plain_switches(command: &clap::Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut has_ended = false;
    let plain = words.filter_map(|word| {
        has_ended |= word == "--";
        let flag = word.to_str().and_then(|word| word.strip_prefix("--")?.split_once('='));
        let switch = flag.filter(|(long, _)| !has_ended && is_switch(command, long));
        match switch.and_then(|(long, value)| Some((long, davit_package::parse_bool(value)?))) {
            Some((long, is_on)) => is_on.then(|| format!("--{long}").into()),
            None => Some(word),
        }
    });
    plain.collect()
}

impl Cli {
    /// Reads the process's arguments, and ends it if they are wrong or ask for help.
    pub fn invoked() -> Self {
        let typed = program().replace('-', " ");
        let mut command = renamed(Self::command(), &typed).bin_name(&typed).args_override_self(true);
        if program() == KUDO {
            // KUDO takes both, and makes no instance.
            let both = |flag: clap::Arg| flag.conflicts_with(clap::builder::Resettable::Reset);
            command = command.mut_subcommand("install", |install| install.mut_arg("skip_instance", both));
        }
        let words = plain_switches(&command, std::env::args_os());
        let mut cli =
            Self::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit());
        cli.cluster.as_kudo = program() == KUDO;
        cli
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        fn check(command: &clap::Command, path: &str) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.starts_with("Example") && help.contains(path), "{path} has no example");
            for line in help.split("\n\n").next().unwrap().lines() {
                let Some(at) = line.find("davit ") else { continue };
                let words = shlex::split(line[at..].split(['|', ')', '>']).next().unwrap()).unwrap();
                Cli::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
            }
            for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
                check(inner, &format!("{path} {}", inner.get_name()));
            }
        }
        check(&Cli::command(), "davit");
    }

    #[test]
    fn a_switch_may_have_a_value() {
        let words =
            ["--wait=true", "--skip-instance=false", "--instance=false", "--wait=x", "--", "--wait=1"];
        let plain = plain_switches(&Cli::command(), words.into_iter().map(Into::into));
        assert_eq!(plain, ["--wait", "--instance=false", "--wait=x", "--", "--wait=1"]);
    }
}
