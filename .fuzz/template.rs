//! Any text renders within its budget or gives an error, with either set of functions.
#![no_main]

use davit_template::{Budget, Environment, Functions, Template, Value};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let params =
        serde_json::json!({"A": "é x", "N": 3, "F": 1.5, "L": [1, "b", null], "M": {"k": {"l": [true]}}});
    let data = Value::from_json(&serde_json::json!({"Name": "db", "Params": params}));
    let environment = Environment { now: jiff::Timestamp::UNIX_EPOCH, seed: [0; 32] };
    let functions = if text.len().is_multiple_of(2) { Functions::Kudo } else { Functions::Davit };
    if let Ok(template) = Template::parse("t", text, functions) {
        template.fields();
        if let Ok(rendered) = template.render(&data, &environment, &mut Budget::default()) {
            rendered.source_line(rendered.text.len());
        }
    }
});
