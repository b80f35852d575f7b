//! Any bytes give documents or an error, and what is written of them reads back the same.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = davit_yaml::decode(bytes) else { return };
    for node in davit_yaml::parse(&text).unwrap_or_default() {
        assert!(text.get(node.span.clone()).is_some());
        let value = node.to_json();
        let written = davit_yaml::to_string(&value);
        assert_eq!(davit_yaml::from_str(&written), Ok(value), "{written}");
    }
});
