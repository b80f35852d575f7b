//! Which objects' names can collide across instances, or outgrow their kind's limit.

use davit_api::Object;
use davit_api::names::{MAX_LABEL, is_instance_name};

use super::Finding;
use super::probe::{INSTANCE, Named};

const ADVICE: &str = "objectName gives names that cannot";

pub fn judge(all: &[Named]) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (index, named) in all.iter().enumerate() {
        // A pair is reported once, and not at a name that is as objectName makes them.
        let rivals = all.iter().enumerate().filter(|(other, rival)| {
            let (own, others) = (named.is_unambiguous(), rival.is_unambiguous());
            if own == others { *other < index } else { others }
        });
        let collision = rivals.into_iter().find_map(|(_, rival)| named.collision(rival));
        for fault in [named.sameness(), collision, named.length()].into_iter().flatten() {
            warnings.push(named.finding(format!("{} {fault}", named.title())));
        }
    }
    warnings
}

/// The longest name with which an object of this kind works.
fn limit(type_name: (&str, &str)) -> usize {
    match type_name {
        ("apps", "StatefulSet") | ("batch", "CronJob") => 52,
        ("", "Service" | "Namespace") | ("batch", "Job") => MAX_LABEL,
        _ => 253,
    }
}

impl Named<'_> {
    pub fn finding(&self, message: String) -> Finding {
        Finding {
            file: self.manifest.file.clone(),
            line: self.manifest.line,
            ..Finding::about(&self.package.name, message)
        }
    }

    fn name(&self) -> &str {
        self.manifest.object.name()
    }

    fn title(&self) -> String {
        format!("{} {}", self.manifest.object.text(&["kind"]), self.name().replace(INSTANCE, "<instance>"))
    }

    /// What stands before and after the instance's name.
    fn ends(&self) -> Option<(&str, &str)> {
        Some((self.name().split_once(INSTANCE)?.0, self.name().rsplit_once(INSTANCE)?.1))
    }

    fn is_unambiguous(&self) -> bool {
        self.ends().is_some_and(|(before, after)| {
            after.is_empty() && before.ends_with('-') && before.matches('-').count() == 2
        })
    }

    /// The instance for which it has this name.
    fn instance_for<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (before, after) = self.ends()?;
        let instance = name.strip_prefix(before)?.strip_suffix(after)?;
        (is_instance_name(instance) && self.name().replace(INSTANCE, instance) == name).then_some(instance)
    }

    fn sameness(&self) -> Option<String> {
        if self.is_constant {
            Some("has the same name for every instance, so a second one conflicts with the first".into())
        } else if self.ignores_namespace {
            Some("is cluster-scoped, so instances of one name in two namespaces conflict over it".into())
        } else {
            None
        }
    }

    /// Two instances for which both have one name.
    fn collision(&self, rival: &Named) -> Option<String> {
        let (own, other) = (&self.manifest.object, &rival.manifest.object);
        if own.type_name() != other.type_name() {
            return None;
        }
        let ((before, after), (rival_before, rival_after)) = (self.ends()?, rival.ends()?);
        let longer = |a: &'_ str, b: &'_ str| if a.len() > b.len() { a.to_owned() } else { b.to_owned() };
        let name = format!("{}a{}", longer(before, rival_before), longer(after, rival_after));
        let (first, second) = (self.instance_for(&name)?, rival.instance_for(&name)?);
        let is_one_package = self.package.name == rival.package.name;
        if is_one_package && first == second {
            return None;
        }
        let whose = if is_one_package { String::new() } else { format!("{}'s ", rival.package.name) };
        Some(format!(
            "can collide with {} of {whose}{}: both are {name} for the instances {first} and {second}; {ADVICE}",
            rival.title(),
            rival.manifest.place(),
        ))
    }

    fn length(&self) -> Option<String> {
        let (limit, (longest, is_whole)) = (limit(self.manifest.object.type_name()), self.longest.as_ref()?);
        if longest.len() <= limit {
            return (!is_whole)
                .then(|| format!("is cut short, so instances with long names can collide; {ADVICE}"));
        }
        let uses = self.name().matches(INSTANCE).count();
        let room = limit.saturating_sub(self.name().len() - uses * INSTANCE.len()).checked_div(uses);
        let kind = self.manifest.object.text(&["kind"]);
        Some(match room {
            Some(room @ 1..) => format!(
                "passes its limit of {limit} characters if the instance's name has more than {room}; \
                 objectName, with \"{kind}\" as its last argument, shortens it"
            ),
            _ => format!("passes its limit of {limit} characters"),
        })
    }
}
