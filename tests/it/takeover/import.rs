//! Packages as KUDO stores them.

use davit_admin::{Fields, render_offline};
use davit_package::Package;
use davit_render::Form;

use crate::support::kudo::package_objects;
use crate::support::{Value, json, shared};

#[track_caller]
fn assert_imports(folder: &std::path::Path) -> Value {
    let original = davit_repository::open(folder).unwrap();
    let [_, stored] = package_objects(folder, "team");
    let imported = Package::from_kudo(&stored).unwrap();
    assert_eq!(
        (imported.difference(&original), original.difference(&imported)),
        (None, None),
        "{}",
        original.name
    );
    let required = original.parameters.iter().filter(|it| it.required && it.default.is_none());
    let fields: Fields = required.map(|it| (it.field.clone(), it.stand_in())).collect();
    for plan in original.plans.keys() {
        let [before, after] = [&original, &imported].map(|package| {
            render_offline(package, plan, "team", "x", &fields, Form::Prepared)
                .map(|it| it.plan)
                .map_err(|e| e.to_string())
        });
        assert!(
            before == after && (before.is_ok() || plan != "deploy"),
            "{} {plan}: {:?}",
            original.name,
            after.err()
        );
    }
    stored
}

#[test]
fn each_corpus_package_renders_the_same_once_kudo_has_stored_it() {
    let Some(corpus) = shared("corpus/packages") else { return };
    let folders: Vec<_> = std::fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 9);
    folders.iter().for_each(|folder| drop(assert_imports(folder)));
}

#[test]
fn every_type_of_parameter_survives_being_stored_as_text() {
    let declared = [
        "default: 1048576",
        "default: 1.0",
        "default: yes",
        "default: ''",
        "default: '010'",
        "required: false",
        "type: integer, default: '3'",
        "type: number, default: 0.5",
        "type: boolean, default: 'True'",
        "type: string, default: a, enum: [a, 1, true]",
        "type: array",
        "type: map",
        "type: array, default: [1048576, {a: b}]",
        "type: map, default: {a: [1.5], b: 'no'}",
        "type: unheard-of, default: x",
    ];
    let mut package = crate::support::Package::new("types", "1.0.0");
    for (index, declared) in declared.iter().enumerate() {
        package = package.parameter(&format!("name: P{index}, {declared}"));
    }
    let all =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata: {v: {{ toYaml .Params | quote }}}\n";
    let package = package
        .template("all", all)
        .with("plans: {deploy: {phases: [{name: a, steps: [{name: b, tasks: [all]}]}]}}");
    let mut stored = assert_imports(package.path().as_ref());

    let original = Package::from_kudo(&stored).unwrap();
    stored["spec"]["parameters"][0]["default"] = json!("1048576");
    assert_eq!(
        Package::from_kudo(&stored).unwrap().difference(&original).as_deref(),
        Some("the parameter P0")
    );
    stored["spec"]["templates"] = Value::Null;
    assert!(Package::from_kudo(&stored).unwrap_err().contains("all.yaml"));
}
