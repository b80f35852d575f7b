//! Lists. Each function makes a new one, in which the elements keep their own origins.

use super::Param::{Any, Int};
use super::compare::deep_equal;
use super::number::to_int;
use super::{Function, function};
use crate::error::Result;
use crate::format::stringify;
use crate::runtime::Runtime;
use crate::value::{Data, Element};
use crate::{Budget, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("list", &[], list).variadic(Any).moving(),
    function("tuple", &[], list).variadic(Any).moving(),
    function("append", &[Any, Any], append).moving(),
    function("push", &[Any, Any], append).moving(),
    function("prepend", &[Any, Any], |a, rt| changed(a, rt, |items| items.insert(0, a[1].clone()))).moving(),
    function("concat", &[], concat).variadic(Any).moving(),
    function("first", &[Any], |a, _| Ok(a[0].as_list()?.items.first().cloned().unwrap_or_default()))
        .shallow(),
    function("last", &[Any], |a, _| Ok(a[0].as_list()?.items.last().cloned().unwrap_or_default())).shallow(),
    function("rest", &[Any], |a, rt| remainder(a[0].items(rt.budget)?.split_first())).shallow(),
    function("initial", &[Any], |a, rt| remainder(a[0].items(rt.budget)?.split_last())).shallow(),
    function("reverse", &[Any], |a, rt| changed(a, rt, |items| items.reverse())).shallow(),
    function("compact", &[Any], |a, rt| changed(a, rt, |items| items.retain(Value::is_true))).shallow(),
    function("slice", &[Any], slice).variadic(Any).shallow(),
    function("uniq", &[Any], uniq).shallow(),
    function("without", &[Any], without).variadic(Any).shallow(),
    function("has", &[Any, Any], |a, rt| {
        Ok((!a[1].is_nil() && holds(&a[1].as_list()?.items, &a[0], rt)?).into())
    }),
    function("toStrings", &[Any], |a, rt| Ok(Value::list_of(Element::Text, strings(&a[0], rt.budget)?)))
        .shallow(),
    function("sortAlpha", &[Any], sort_alpha).shallow(),
];

pub(super) const DAVIT: &[Function] = &[function("chunk", &[Int, Any], chunk).shallow()];

fn list(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    rt.budget.elements(2 + a.len())?;
    Ok(Value::list(a.to_vec()))
}

fn changed(a: &[Value], rt: &mut Runtime, change: impl FnOnce(&mut Vec<Value>)) -> Result<Value> {
    let mut items = a[0].items(rt.budget)?;
    change(&mut items);
    items.shrink_to_fit();
    Ok(Value::list(items))
}

fn append(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    changed(a, rt, |items| items.push(a[1].clone()))
}

fn concat(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut items = vec![];
    for list in a {
        items.append(&mut list.items(rt.budget)?);
    }
    Ok(if items.is_empty() { Value::nil_list(Element::Any) } else { Value::list(items) })
}

fn remainder(split: Option<(&Value, &[Value])>) -> Result<Value> {
    Ok(split.map_or_else(|| Value::nil_list(Element::Any), |(_, rest)| Value::list(rest.to_vec())))
}

/// Sprig's, which hides Go's builtin and so does not take strings.
fn slice(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let list = a[0].as_list()?;
    if list.items.is_empty() {
        return Ok(Value::nil());
    }
    let position = |value: &Value| {
        rt.budget.bytes(value.bytes().len())?;
        Ok(usize::try_from(to_int(value, rt)).unwrap_or(usize::MAX))
    };
    let positions = a[1..].iter().map(position).collect::<Result<Vec<_>>>()?;
    let range = *positions.first().unwrap_or(&0)..*positions.get(1).unwrap_or(&list.items.len());
    let items = list.items.get(range).ok_or("a position is out of range")?;
    rt.budget.elements(items.len())?;
    Ok(Value::list_of(list.element, items.to_vec()))
}

fn holds(items: &[Value], wanted: &Value, rt: &mut Runtime) -> Result<bool> {
    for item in items {
        if deep_equal(item, wanted, 0, rt)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uniq(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut kept = vec![];
    for item in a[0].items(rt.budget)? {
        if !holds(&kept, &item, rt)? {
            kept.push(item);
        }
    }
    Ok(Value::list(kept))
}

fn without(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut kept = vec![];
    for item in a[0].items(rt.budget)? {
        if !holds(&a[1..], &item, rt)? {
            kept.push(item);
        }
    }
    Ok(Value::list(kept))
}

/// A list's elements as strings, without the nils. Any other value counts as a list of one.
pub(super) fn strings(value: &Value, budget: &mut Budget) -> Result<Vec<Value>> {
    let items = if let Data::List(_) = value.data { value.items(budget)? } else { vec![value.clone()] };
    items.iter().filter(|item| !item.is_nil()).map(|item| stringify(item, budget)).collect()
}

fn sort_alpha(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut items =
        if a[0].is_nil() { vec![stringify(&a[0], rt.budget)?] } else { strings(&a[0], rt.budget)? };
    rt.budget.steps(items.iter().map(|item| 4 + item.bytes().len() / 64).sum())?;
    items.sort_by(|x, y| x.bytes().cmp(y.bytes()));
    Ok(Value::list_of(Element::Text, items))
}

fn chunk(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let size =
        usize::try_from(a[0].integer()).ok().filter(|&size| size > 0).ok_or("the size is not positive")?;
    let items = a[1].items(rt.budget)?;
    Ok(Value::list(items.chunks(size).map(|items| list(items, rt)).collect::<Result<_>>()?))
}
