//! What to do about a finding.

use super::Finding;

/// For messages that end with no advice of their own. The first whose words a message has counts.
const ADVICE: [(&str, &str); 16] = [
    ("which is missing", "add the file, or mend its name"),
    ("is declared twice", "remove or rename one"),
    ("is not a version", "write three numbers, in quotes"),
    ("Kubernetes has removed", "write the object for an API version that is served"),
    ("unknown key", "remove the key, or mend its spelling"),
    ("same name for every instance", "put the instance's name, .Name, into it"),
    ("is cluster-scoped", "put the namespace into its name, or make it a cluster resource"),
    ("passes its limit", "shorten the name"),
    ("no task", "declare it under tasks"),
    ("no plan", "declare it under plans"),
    ("not a task", "declare it under tasks"),
    ("not a parameter", "declare it in params.yaml"),
    ("a cluster stores", "make it smaller, or leave it out"),
    (" needs ", "give it what it needs"),
    ("which is not a plan", "declare it under plans"),
    (" must ", "change it to fit"),
];

pub(super) fn attach(finding: &mut Finding) {
    let headline = finding.message.lines().next().unwrap_or_default();
    let own = headline.rsplit_once("; ").map(|(_, advice)| advice).filter(|it| *it != "the last counts");
    let known = || ADVICE.iter().find(|(words, _)| headline.contains(words)).map(|(_, advice)| *advice);
    let general = match finding.file.starts_with("templates/") {
        true => "`davit render --plain` shows what the template gives",
        false => "`davit package schema` lets an editor check each key",
    };
    finding.suggestion = own.or_else(known).unwrap_or(general).into();
}
