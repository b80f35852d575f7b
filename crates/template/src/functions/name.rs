//! Davit's own function, `objectName`.

use super::Param::Text;
use super::{Function, function};
use crate::object_name;

pub(super) const FUNCTIONS: &[Function] = &[function("objectName", &[Text, Text, Text], |a, rt| {
    if a.len() > 4 {
        return Err(format!("it takes 3 or 4 arguments, not {}", a.len()).into());
    }
    rt.budget.characters(a.iter().map(|value| value.bytes().len()).sum())?;
    let text = |index: usize| {
        std::str::from_utf8(a.get(index).map_or(&[][..], |value| value.bytes()))
            .map_err(|_| format!("argument {} is not UTF-8", index + 1))
    };
    Ok(object_name(text(0)?, text(1)?, text(2)?, text(3)?)?.into())
})
.variadic(Text)];
