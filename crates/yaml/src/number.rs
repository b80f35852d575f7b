//! Floats as Go prints them.

/// Go's `%v`: the shortest digits that read back, with an exponent from a million up and below 0.0001.
pub fn format_float(f: f64) -> String {
    if f.is_nan() {
        return "NaN".to_owned();
    }
    if f.is_infinite() {
        return if f > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{f:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or(0) {
        -4..6 => f.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

/// Go's JSON writes a whole float as digits, which whoever reads it takes for an integer.
pub(crate) fn float_to_json(f: f64) -> Option<serde_json::Number> {
    let digits = if f.fract() == 0.0 && f.abs() < 2e19 { f.to_string() } else { String::new() };
    (digits.parse::<i64>().ok().map(Into::into))
        .or_else(|| digits.parse::<u64>().ok().map(Into::into))
        .or_else(|| serde_json::Number::from_f64(f))
}
