//! KUDO's tasks.

use base64::prelude::*;
use davit_api::{GroupKind, ObjectKey};
use davit_template::{Budget, Environment, Functions, Template};

use super::objects::{LAST_APPLIED, Place, enhance, owner_reference, stamp};
use super::package::{stored_text, version_name};
use super::{Api, Kudo};
use crate::support::*;

impl Place<'_> {
    fn task(&self, name: &Value) -> &Value {
        self.version.items(&["spec", "tasks"]).iter().rfind(|task| task["name"] == *name).unwrap()
    }

    fn parameters(&self) -> Value {
        let value = |declared: &Value| {
            let given = self.instance["spec"]["parameters"][declared.text(&["name"])].as_str();
            let text = given.unwrap_or(declared.text(&["default"]));
            match declared.text(&["value-type"]) {
                "array" => json!(davit_yaml::from_str(text).unwrap().items(&[])),
                "map" => davit_yaml::from_str(text).unwrap(),
                _ => json!(text),
            }
        };
        self.version.items(&["spec", "parameters"]).iter().map(|it| (it.text(&["name"]), value(it))).collect()
    }

    /// The name of each Pipe result of the plan, by its key.
    fn pipes(&self) -> Value {
        let mut names = json!({});
        for phase in self.version.items(&["spec", "plans", self.plan, "phases"]) {
            for step in phase.items(&["steps"]) {
                for task in step.items(&["tasks"]) {
                    for key in self.task(task).items(&["spec", "pipe"]).iter().map(|file| file.text(&["key"]))
                    {
                        let parts = [
                            self.instance.name(),
                            self.plan,
                            phase.text(&["name"]),
                            step.text(&["name"]),
                            task.text(&[]),
                            key,
                        ];
                        let plain =
                            |part: &str| part.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
                        names[key] = json!(parts.map(plain).join(".").to_lowercase());
                    }
                }
            }
        }
        names
    }

    fn render(&self, file: &Value) -> Vec<Value> {
        let (spec, file) = (&self.version["spec"], file.text(&[]));
        let context = json!({
            "Name": self.instance.name(), "Namespace": self.instance.namespace(),
            "OperatorName": spec["operator"]["name"], "OperatorVersion": spec["version"], "AppVersion": spec.text(&["appVersion"]),
            "PlanName": self.plan, "PhaseName": self.phase, "StepName": self.step,
            "Params": self.parameters(), "Pipes": self.pipes(),
        });
        let environment = Environment { now: jiff::Timestamp::now(), seed: [7; 32] };
        let template = Template::parse(file, spec.text(&["templates", file]), Functions::Kudo).unwrap();
        let output = template.render(
            &davit_template::Value::from_json(&context),
            &environment,
            &mut Budget::default(),
        );
        let text = output.unwrap().text;
        text.split("\n---")
            .map(|piece| davit_yaml::from_str(piece).unwrap())
            .filter(|it| !it.is_null())
            .collect()
    }

    fn pipe_result(&self, file: &Value) -> Value {
        let name = &self.pipes()[file.text(&["key"])];
        let mut object = json!({"apiVersion": "v1", "kind": file["kind"], "metadata": {"name": name}});
        let (section, key) = match file.text(&["file"]).rsplit('/').next().unwrap() {
            "" => ("data", "PIPED"),
            base => (if file["kind"] == "ConfigMap" { "binaryData" } else { "data" }, base),
        };
        let is_text = file["kind"] == "ConfigMap" && section == "data";
        object.set(&[section, key], if is_text { "piped".into() } else { BASE64_STANDARD.encode("piped") });
        object
    }
}

impl<A: Api> Kudo<A> {
    /// Returns what it applied.
    pub(super) fn task(&self, place: &Place, name: &Value) -> Vec<ObjectKey> {
        let (kind, spec) = (place.task(name).text(&["kind"]), &place.task(name)["spec"]);
        let objects =
            || spec.items(&["resources"]).iter().flat_map(|file| place.render(file)).collect::<Vec<_>>();
        let is_on = || {
            ["1", "t", "T", "true", "True", "TRUE"]
                .contains(&place.parameters().text(&[spec.text(&["parameter"])]))
        };
        match kind {
            "Apply" => return self.apply(place, objects()),
            "Toggle" if is_on() => return self.apply(place, objects()),
            "Pipe" => {
                return self
                    .apply(place, spec.items(&["pipe"]).iter().map(|it| place.pipe_result(it)).collect());
            }
            "Delete" | "Toggle" => {
                for mut object in objects() {
                    enhance(&mut object, place);
                    self.api.delete(&object.key());
                    eventually(|| {
                        self.api.find(&object.key()).map_or(Ok(()), |it| Err(format!("still there: {it}")))
                    });
                }
            }
            "KudoOperator" => self.child(place, spec),
            _ => {}
        }
        Vec::new()
    }

    pub(super) fn apply(&self, place: &Place, mut objects: Vec<Value>) -> Vec<ObjectKey> {
        objects.iter_mut().for_each(|object| enhance(object, place));
        let dependency = |kind: &str, name: &str| {
            let key = GroupKind::new("", kind).named(place.instance.namespace(), name);
            objects.iter().find(|object| object.key() == key).cloned().or_else(|| {
                let live = self.api.find(&key)?;
                Some(
                    live.annotation(LAST_APPLIED)
                        .map_or(live.clone(), |text| serde_json::from_str(text).unwrap()),
                )
            })
        };
        for mut object in objects.clone() {
            stamp(&mut object, dependency);
            object.annotate(LAST_APPLIED, object.to_string());
            match self.api.create(&object) {
                Err(error) if error.contains("already exists") => self.api.patch(&object.key(), &object),
                result => drop(result.unwrap()),
            }
        }
        objects.iter().map(Object::key).collect()
    }

    fn child(&self, place: &Place, spec: &Value) {
        let [operator, app_version, version] =
            ["package", "appVersion", "operatorVersion"].map(|key| spec.text(&[key]));
        let name =
            spec["instanceName"].as_str().map_or(format!("{}-{operator}", place.instance.name()), Into::into);
        let file = spec.get("parameterFile").and_then(|file| place.render(file).pop()).unwrap_or(json!({}));
        let parameters =
            file.as_object().unwrap().iter().map(|(name, value)| (name, stored_text(value))).collect();
        let owners = json!([owner_reference(place.instance, false)]);
        let version = version_name(operator, app_version, version);
        self.start(place.instance.namespace(), &name, &version, parameters, owners, super::Until::Complete);
    }
}
