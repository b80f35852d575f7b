//! The list that `--dry-run` prints.

use std::collections::BTreeMap;

use davit_engine::Prospect;

use crate::output;

/// `3 to create, 1 to skip`.
pub fn summary(prospects: &[Prospect]) -> String {
    let mut counts = BTreeMap::new();
    prospects.iter().for_each(|prospect| *counts.entry(prospect.fate).or_insert(0) += 1);
    let counts: Vec<_> = counts.iter().map(|(fate, count)| format!("{count} to {fate}")).collect();
    if counts.is_empty() { "no object changes".into() } else { counts.join(", ") }
}

pub fn show(prospects: &[Prospect]) {
    let row = |Prospect { fate, key, note }: &Prospect| {
        let namespace = if key.namespace.is_empty() { "-" } else { &key.namespace };
        vec![fate.to_string(), namespace.into(), key.to_string(), note.clone()]
    };
    if !prospects.is_empty() {
        output::table(&["ACTION", "NAMESPACE", "OBJECT", "NOTE"], prospects.iter().map(row).collect());
    }
    output::note(format_args!("Dry run: {}. Nothing was written.", summary(prospects)));
}
