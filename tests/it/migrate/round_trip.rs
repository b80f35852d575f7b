//! An Instance goes to its typed form and back unchanged, and both render the same objects. The dice are seeded.

use std::path::Path;

use davit_api::generic::{Form, spellings};
use davit_api::{Arguments, Instance, kudo, marks};
use davit_migrate::{Direction, Source, Step, Task};
use davit_package::{Package as Loaded, Parameter, ParameterType, text_of};
use davit_render::Context;

use crate::support::*;

struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

const TEXTS: &[&str] = &[
    "3",
    "010",
    "1.0",
    "1e3",
    "-0",
    "True",
    "true",
    "no",
    "null",
    "~",
    "",
    " a ",
    "a: b",
    "a # b",
    "[a]",
    "*x",
    "it's \"so\"",
    "2021-01-01",
    "12345678901234567890",
    "東京 🐘",
    "one\n  two\n",
    "one\n\n# two",
    "kept\n\n",
    "\ttab",
    "--- a",
];

/// A text that KUDO would take for it. A tame one is like the default, so that templates can use it.
fn text_for(parameter: &Parameter, dice: &mut Dice, tame: bool) -> String {
    let default = parameter.default.as_ref().map(text_of).unwrap_or_default();
    match parameter.kind {
        _ if !parameter.choices.is_empty() => dice.pick(&parameter.choices),
        ParameterType::Array | ParameterType::Map if tame => {
            parameter.default.as_ref().map(davit_yaml::to_string).unwrap_or_default()
        }
        ParameterType::Array => {
            dice.pick(&["- a\n- b\n", "[1, \"2\", {k: yes}]", "# few\n- x # one\n", "[]", "", "null"]).into()
        }
        ParameterType::Map => {
            dice.pick(&["a: 1\nb:\n  c: [x]\n", "{\"k\": \"010\"}", "t: |\n  text\n", "{}", ""]).into()
        }
        ParameterType::Integer => dice.pick(&["3", "010", "+5", "-0", "9007199254740993", ""]).into(),
        ParameterType::Number => {
            dice.pick(&["1.5", "1.0", "1e3", ".5", "-0.0", "1e-12", "1e25", "7", ""]).into()
        }
        ParameterType::Boolean => dice.pick(&["true", "True", "FALSE", "0", "t", ""]).into(),
        _ if !tame => dice.pick(TEXTS).into(),
        _ if default.parse::<u32>().is_ok() => dice.pick(&["1", "3", "05"]).into(),
        _ if davit_package::parse_bool(&default).is_some() => dice.pick(&["true", "false", "False"]).into(),
        _ if default.is_empty() => "given".into(),
        _ => default,
    }
}

/// An Instance, and the arguments that its templates must see. Those are made without the conversion.
fn roll(package: &Loaded, form: Form, dice: &mut Dice, values: &Value) -> (Value, Arguments) {
    let mut instance =
        json!({"apiVersion": form.api_version(), "kind": "Instance", "metadata": {"name": "one"}});
    let (mut arguments, wild) = (Arguments::new(), dice.below(2) == 0);
    let share = dice.pick(&[1, 2, 8]);
    for parameter in package.parameters.iter().filter(|parameter| parameter.generate.is_none()) {
        if !parameter.required && dice.below(share) != 0 {
            continue;
        }
        let tame = !wild || dice.below(package.parameters.len() / 20 + 1) != 0;
        let (given, seen) = if parameter.is_typed() {
            let choices = [values.items(&[&parameter.name]), parameter.default.as_slice()].concat();
            let value = if choices.is_empty() { parameter.stand_in() } else { dice.pick(&choices) };
            (if form == Form::Kudo { json!(text_of(&value)) } else { value.clone() }, value)
        } else {
            let text =
                Some(text_for(parameter, dice, tame)).filter(|text| !text.is_empty() || !parameter.required);
            let text = text.unwrap_or("1".into());
            match (form, davit_yaml::from_str(&text).unwrap_or_default()) {
                (Form::Davit, Value::Null) if !parameter.kind.is_scalar() => continue,
                (Form::Davit, read) if !parameter.kind.is_scalar() => (read.clone(), read),
                (Form::Kudo, Value::Null) if parameter.kind == ParameterType::Array => {
                    (json!(text), json!([]))
                }
                (Form::Kudo, read) if !parameter.kind.is_scalar() => (json!(text), read),
                // Where the text is just that of a number or a boolean, one writes that.
                (Form::Davit, read @ (Value::Number(_) | Value::Bool(_)))
                    if text_of(&read) == text
                        && parameter.kind != ParameterType::String
                        && parameter.parse(&text).is_ok_and(|v| v.is_boolean() == read.is_boolean()) =>
                {
                    (read, json!(text))
                }
                _ => (json!(text), json!(text)),
            }
        };
        instance.set(&["spec", form.arguments_key(), &parameter.name], given);
        arguments.insert(parameter.name.clone(), seen);
    }
    let settings = dice.pick(&[
        json!({}),
        json!({"paused": true}),
        json!({"deletionPolicy": "Orphan", "paused": false}),
    ]);
    if form == Form::Davit {
        instance.set(&["spec", "operator"], package.name.as_str());
        instance.map_mut(&["spec"]).extend(settings.as_object().unwrap().clone());
        if dice.below(2) == 0 {
            instance.set(&["spec", "version"], package.version.as_str());
        }
    } else {
        let name = kudo::version_name(&package.name, &package.app_version, package.version.as_str());
        instance.set(
            &["spec", "operatorVersion"],
            dice.pick(&[json!({"name": name}), json!({"name": name, "namespace": "catalog"})]),
        );
        if settings != json!({}) {
            instance.annotate(marks::SETTINGS, settings.to_string());
        }
    }
    if dice.below(2) == 0 {
        instance.set(&["metadata", "labels", "team"], "data");
    }
    (instance, arguments)
}

/// With each list or map that a KUDO Instance holds as text read, since templates never see its layout.
fn meaning(package: &Loaded, instance: &Value) -> Value {
    let mut meant = instance.clone();
    for parameter in package.parameters.iter().filter(|parameter| !parameter.kind.is_scalar()) {
        if let Some(text) = meant.at_mut(&["spec", "parameters", &parameter.name]) {
            let read = davit_yaml::from_str(text.as_str().unwrap()).unwrap();
            *text = if read.is_null() { text.take() } else { json!({"yaml": read}) };
        }
    }
    meant
}

/// As a person might write it: in one of three styles, and in a block with a comment on most keys.
fn write(instance: &Value, dice: &mut Dice) -> (String, usize) {
    match dice.below(4) {
        0 => (format!("{instance:#}\n"), 0),
        1 => (instance.to_string(), 0),
        _ => {
            let plain = davit_yaml::to_indented_string(instance);
            let is_key = |line: &str| !line.trim().is_empty() && line.len() - line.trim_start().len() <= 4;
            let comment =
                |line: &str| format!("{:1$}# remark\n{line}\n", "", line.len() - line.trim_start().len());
            let text: String = plain
                .lines()
                .map(|line| if is_key(line) { comment(line) } else { format!("{line}\n") })
                .collect();
            (format!("---\n{text}"), text.matches("# remark").count())
        }
    }
}

fn rewrite(package: &Loaded, text: &str, direction: Direction) -> String {
    let source = Source { name: "one.yaml".into(), bytes: text.into(), named: true };
    let task =
        Task { direction, step: Step::Rewrite, packages: std::slice::from_ref(package), built_in: &[] };
    let mut report = davit_migrate::migrate(&[source], task);
    assert!(
        report.faults.is_empty() && report.warnings.is_empty(),
        "{:?} {:?} in\n{text}",
        report.faults,
        report.warnings
    );
    String::from_utf8(report.changed.pop().unwrap().1).unwrap()
}

/// What the plan applies and deletes, or why it does not render.
fn rendered(
    package: &Loaded,
    plan: &str,
    arguments: &Arguments,
) -> Result<davit_render::RenderedPlan, String> {
    let context = Context {
        instance: "one".into(),
        namespace: "team".into(),
        plan: plan.into(),
        arguments: arguments.clone(),
        now: jiff::Timestamp::UNIX_EPOCH,
        seed: [7; 32],
        form: davit_render::Form::Prepared,
    };
    davit_render::render(package, &context).map_err(|error| error.to_string())
}

/// `values` has more values for the parameters that have a schema.
fn holds_for(path: &Path, forms: &[Form], rounds: u64, values: &Value) {
    let package = davit_repository::open(path).unwrap();
    let mut deployed = 0;
    for (seed, form) in (0..rounds).flat_map(|seed| forms.iter().map(move |form| (seed, *form))) {
        let mut dice = Dice(seed * 7919 + form as u64);
        let (instance, given) = roll(&package, form, &mut dice, values);
        let case = format!("{} with seed {seed}: {instance:#}", package.name);
        assert_eq!(davit_yaml::from_str(&davit_yaml::to_string(&instance)).unwrap(), instance, "{case}");

        let typed = package.to_typed(&instance).unwrap_or_else(|fault| panic!("{fault}: {case}"));
        let back = package.to_generic(&typed, Loaded::origin(&typed)).unwrap();
        assert_eq!(meaning(&package, &back), meaning(&package, &instance), "{case}");
        assert_eq!(package.to_typed(&back).unwrap(), typed, "{case}");

        let (text, remarks) = write(&instance, &mut dice);
        let forth = rewrite(&package, &text, Direction::ToTyped);
        let again = rewrite(&package, &forth, Direction::ToGeneric(None));
        let typed = davit_yaml::from_str(&forth).unwrap();
        assert_eq!(
            meaning(&package, &davit_yaml::from_str(&again).unwrap()),
            meaning(&package, &instance),
            "{case}"
        );
        for new in [&forth, &again] {
            assert_eq!(new.matches("# remark").count(), remarks, "{text}\nbecame\n{new}");
            assert_eq!(serde_json::from_str::<Value>(new).is_ok(), text.starts_with('{'), "{new}");
        }

        let mut arguments = package.arguments(&Instance::read(&typed).unwrap().fields).unwrap();
        package.respell(&mut arguments, &spellings(&typed).unwrap());
        let other = dice.pick(&package.plans.keys().map(String::as_str).collect::<Vec<_>>());
        for plan in std::collections::BTreeSet::from(["deploy", other]) {
            let expected = rendered(&package, plan, &given);
            assert_eq!(rendered(&package, plan, &arguments), expected, "plan {plan} of {case}");
            deployed += u64::from(plan == "deploy" && expected.is_ok_and(|plan| plan.applied().count() > 0));
        }
    }
    assert!(
        deployed * 3 >= rounds * forms.len() as u64,
        "only {deployed} cases of {} rendered",
        package.name
    );
}

#[test]
fn for_every_corpus_package() {
    let Some(folder) = shared("corpus/packages") else { return };
    let packages: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!packages.is_empty());
    packages.iter().for_each(|path| holds_for(path, &Form::ALL, 8, &Value::Null));
}

const ALL: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata: {all: \"{{ toJson .Params | b64enc }}\"}\n";

#[test]
fn for_each_type_and_spelling_of_kudos() {
    let declared = [
        "name: ANY, default: x",
        "name: OTHER, required: true",
        "name: TEXT, type: string, default: x",
        "name: COUNT, type: integer, default: 1",
        "name: RATIO, type: number, default: 0.5",
        "name: FLAG, type: boolean, default: true",
        "name: ZONES, type: array, default: [z]",
        "name: LABELS, type: map",
        "name: MODE, enum: [fast, '010', 'True', '3'], default: fast",
        "name: SIZE, type: integer, enum: ['1', '03'], default: '1'",
        "name: operator, default: x",
        "name: PARAMETERS, default: x",
        "name: davit, default: x",
        "name: a.b/c, default: x",
        "name: 'on', default: x",
    ];
    let package = declared.into_iter().fold(Package::new("types", "1.0.0"), Package::parameter);
    let package = package.template("all", ALL).plan("deploy", &["all"]);
    holds_for(package.path().as_ref(), &Form::ALL, 150, &Value::Null);
}

#[test]
fn for_davits_dialect() {
    let declared = [
        "name: note, type: string, default: x",
        "name: count, type: integer, default: 1",
        "name: ratio, type: number, default: 0.5",
        "name: tls, type: boolean, default: true",
        "name: disk, type: quantity, default: 1Gi",
        "name: zones, type: array, items: {type: string}",
        "name: version, type: object, properties: {major: {type: integer, default: 1}, tag: {type: string}}",
    ];
    let package = declared.into_iter().fold(Package::new("typed", "1.0.0").typed(), Package::parameter);
    let package = package.template("all", ALL).plan("deploy", &["all"]);
    let values = json!({
        "note": TEXTS, "count": [0, -7], "ratio": [2, 1e-3], "tls": [false], "disk": ["500Mi", 1024],
        "zones": [[], ["a", "1"]], "version": [{}, {"major": 2, "tag": "010"}],
    });
    holds_for(package.path().as_ref(), &[Form::Davit], 100, &values);
}
