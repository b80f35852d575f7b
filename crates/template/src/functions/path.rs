//! Paths with slashes, as text. No file is read.

use bstr::ByteSlice;

use super::Param::Text;
use super::{Function, function};
use crate::error::Result;
use crate::{Budget, Value};

pub(super) const DAVIT: &[Function] = &[
    function("base", &[Text], |a, rt| {
        rt.budget.characters(a[0].bytes().len())?;
        let none: &[u8] = if a[0].is_true() { b"/" } else { b"." };
        Ok(a[0].bytes().rsplit(|&b| b == b'/').find(|part| !part.is_empty()).unwrap_or(none).into())
    }),
    function("dir", &[Text], |a, rt| clean(split(a[0].bytes()).0, rt.budget)),
    function("clean", &[Text], |a, rt| clean(a[0].bytes(), rt.budget)),
    function("ext", &[Text], |a, _| {
        let name = split(a[0].bytes()).1;
        Ok(name[name.rfind_byte(b'.').unwrap_or(name.len())..].into())
    }),
    function("isAbs", &[Text], |a, _| Ok(a[0].bytes().starts_with(b"/").into())),
];

/// After the last slash.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

fn clean(path: &[u8], budget: &mut Budget) -> Result<Value> {
    budget.steps(path.len() / 4)?;
    let root: &[u8] = if path.starts_with(b"/") { b"/" } else { b"" };
    let mut parts: Vec<&[u8]> = vec![];
    for part in path.split_str("/") {
        match part {
            b"" | b"." => {}
            b".." if !root.is_empty() || parts.last().is_some_and(|last| last != b"..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let path = [root, &parts.join(&b'/')].concat();
    Ok(if path.is_empty() { ".".into() } else { path.into() })
}
