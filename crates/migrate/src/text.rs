//! A file's bytes, and the way back to them from edited text.

use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

type Unit = (fn([u8; 2]) -> u16, fn(u16) -> [u8; 2]);

/// How UTF-16 is ordered, for bytes that [`davit_yaml::decode`] takes. `None` for UTF-8.
fn utf16(bytes: &[u8]) -> Option<Unit> {
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => Some((u16::from_le_bytes, u16::to_le_bytes)),
        [0xFE, 0xFF, ..] | [0, ..] => Some((u16::from_be_bytes, u16::to_be_bytes)),
        _ => None,
    }
}

/// Each line with its ending, which may be a lone CR.
fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text.find(['\r', '\n']).map(|at| at + if text[at..].starts_with("\r\n") { 2 } else { 1 });
        let line;
        (line, text) = text.split_at(end.unwrap_or(text.len()));
        (!line.is_empty()).then_some(line)
    })
}

/// `new`, saved as `bytes` were, whose text is `old`. A line that stays keeps its own ending.
pub fn encode_like(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let raw = match utf16(bytes) {
        Some((read, _)) => {
            String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(read).collect::<Vec<_>>())
        }
        None => String::from_utf8_lossy(bytes).into_owned(),
    };
    let (mark, raw) = raw.split_at(if raw.starts_with('\u{feff}') { 3 } else { 0 });
    let mut out = String::from(mark);
    if raw.contains('\r') {
        let [raw, old, new] = [raw, old, new].map(|text| lines(text).collect::<Vec<_>>());
        for op in capture_diff_slices(Algorithm::Myers, &old, &new) {
            if let DiffOp::Equal { .. } = op {
                out.extend(raw.iter().copied().take(op.old_range().end).skip(op.old_range().start));
                continue;
            }
            let endings = raw.iter().take(op.old_range().start + 1).rev();
            let mut endings = endings.map(|line| &line[line.trim_end_matches(['\r', '\n']).len()..]);
            let ending = endings.find(|ending| !ending.is_empty()).unwrap_or("\n");
            out.extend(new[op.new_range()].iter().map(|line| line.replace('\n', ending)));
        }
    } else {
        out += new;
    }
    match utf16(bytes) {
        Some((_, write)) => out.encode_utf16().flat_map(write).collect(),
        None => out.into_bytes(),
    }
}

/// A path in a diff's header, quoted as Git does.
fn header(side: &str, path: &str) -> String {
    if !path.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')) {
        // Without a tab, patch takes the name to end at its first space.
        return format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" });
    }
    let escaped = path.bytes().map(|byte| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{side}/{}\"", escaped.collect::<String>())
}

/// A unified diff, and whether it applies to the file. It does not where only its text can be shown.
pub fn diff(path: &str, old: &[u8], new: &[u8]) -> (String, bool) {
    let has_lone_cr =
        || old.iter().zip(old.iter().skip(1).chain(b" ")).any(|(a, b)| *a == b'\r' && *b != b'\n');
    let applies = utf16(old).is_none() && !has_lone_cr();
    let [old, new] = [old, new].map(|bytes| match applies {
        true => String::from_utf8_lossy(bytes).into_owned(),
        false => davit_yaml::decode(bytes).unwrap_or_default(),
    });
    let diff = TextDiff::from_lines(&old, &new);
    (diff.unified_diff().header(&header("a", path), &header("b", path)).to_string(), applies)
}
