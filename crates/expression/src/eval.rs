//! Walks the tree. Its depth, which `syntax` limits, bounds the stack.

use std::rc::Rc;

use serde_json::Value as Json;

use crate::meter::{MAP_STEPS, Meter};
use crate::syntax::{Access, Macro, MacroKind, Node};
use crate::value::{Entries, Key, Map, Value};
use crate::{Result, functions, operators, quoted};

pub(crate) struct Evaluator<'a> {
    variables: &'a Json,
    locals: Vec<Value<'a>>,
    pub(crate) meter: Meter,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(variables: &'a Json) -> Self {
        Self { variables, locals: Vec::new(), meter: Meter::default() }
    }

    pub(crate) fn run(&mut self, root: &'a Node) -> Result<Value<'a>> {
        let result = self.value(root);
        self.meter.spend(0).and(result)
    }

    fn value(&mut self, node: &'a Node) -> Result<Value<'a>> {
        self.meter.spend(1)?;
        match node {
            Node::Constant(json) => Ok(json.into()),
            Node::Uint(uint) => Ok(Value::Uint(*uint)),
            Node::Double(x) => Ok(Value::Double(*x)),
            Node::Bytes(bytes) => self.meter.bytes(bytes.len()).map(|()| Value::Bytes(bytes[..].into())),
            Node::Type(name) => Ok(Value::Type(name)),
            Node::Variable(name) => match self.variables.get(name) {
                Some(json) => Ok(json.into()),
                None => Err(format!("the variable {} has no value here", quoted(name))),
            },
            Node::Local(at) => self.locals.get(*at).cloned().ok_or_else(|| "a variable has no value".into()),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Index(parts, access) => self.index(&parts[0], &parts[1], *access),
            Node::Binary(operator, parts) => {
                operator.apply(&self.value(&parts[0])?, &self.value(&parts[1])?, &mut self.meter)
            }
            Node::Logic(decisive, parts) => self.logic(*decisive, &parts[0], &parts[1]).map(Value::Bool),
            Node::Choice(parts) => {
                let chosen = if self.truth(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(chosen)
            }
            Node::Fallback(parts, unwrap) => match optional(self.value(&parts[0])?)? {
                Some(value) if *unwrap => Ok(value),
                Some(value) => Ok(Some(value).into()),
                None => self.value(&parts[1]),
            },
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(|node| self.value(node)).collect::<Result<Vec<_>>>()?;
                function.call(&arguments, &mut self.meter)
            }
            Node::Macro(call) => {
                let (range, outer) = (self.value(&call.range)?, self.locals.len());
                let result = self.expand(call, range);
                self.locals.truncate(outer);
                result
            }
        }
    }

    fn truth(&mut self, node: &'a Node) -> Result<bool> {
        match self.value(node)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(format!("a condition has the type {}, not bool", other.kind())),
        }
    }

    /// Either side can decide, even when the other fails.
    fn logic(&mut self, decisive: bool, a: &'a Node, b: &'a Node) -> Result<bool> {
        let first = self.truth(a);
        if first == Ok(decisive) {
            return first;
        }
        let second = self.truth(b);
        if second == Ok(decisive) { second } else { first.and(second) }
    }

    fn item(&mut self, node: &'a Node, is_optional: bool) -> Result<Option<Value<'a>>> {
        let value = self.value(node)?;
        if is_optional { optional(value) } else { Ok(Some(value)) }
    }

    fn list(&mut self, nodes: &'a [(Node, bool)]) -> Result<Value<'a>> {
        self.meter.spend(2)?;
        let mut items = Vec::with_capacity(nodes.len());
        for (node, is_optional) in nodes {
            items.extend(self.item(node, *is_optional)?);
        }
        Ok(items.into())
    }

    fn map(&mut self, nodes: &'a [(Node, Node, bool)]) -> Result<Value<'a>> {
        let mut pairs = Vec::new();
        for (key, value, is_optional) in nodes {
            let key = self.value(key)?;
            pairs.extend(self.item(value, *is_optional)?.map(|value| (key, value)));
        }
        self.map_of(pairs)
    }

    fn map_of(&mut self, pairs: Vec<(Value<'a>, Value<'a>)>) -> Result<Value<'a>> {
        self.meter.spend(MAP_STEPS + 4 * pairs.len())?;
        let mut entries = Entries::new();
        for (key, value) in pairs {
            if let Some((key, _)) = entries.insert(Key::of(&key, &mut self.meter)?, (key, value)) {
                return Err(format!("the key {} comes twice", key.as_key()));
            }
        }
        Ok(Value::Map(Map::Made(Rc::new(entries))))
    }

    fn index(&mut self, within: &'a Node, written: &'a Node, access: Access) -> Result<Value<'a>> {
        let (within, key) = (self.value(within)?, self.value(written)?);
        let found = match &within {
            Value::Optional(None) => None,
            Value::Optional(Some(inner)) => operators::find(inner, &key, &mut self.meter)?,
            _ => operators::find(&within, &key, &mut self.meter)?,
        };
        match (access, within, found) {
            (Access::Presence, _, found) => Ok(found.is_some().into()),
            (Access::Optional, _, found) | (_, Value::Optional(_), found) => Ok(found.into()),
            (_, _, Some(value)) => Ok(value),
            (_, Value::List(list), _) => Err(format!("no item {} in a list of {}", key.as_key(), list.len())),
            (_, Value::Null, _) => Err(format!("null has no key {}", key.as_key())),
            _ => Err(format!("no such key: {}", key.as_key())),
        }
    }

    fn expand(&mut self, call: &'a Macro, range: Value<'a>) -> Result<Value<'a>> {
        match (call.kind, range) {
            (MacroKind::Bind, value) => {
                self.locals.push(value);
                self.value(&call.body)
            }
            (MacroKind::OptMap | MacroKind::OptFlatMap, range) => {
                let Some(value) = optional(range)? else { return Ok(Value::Optional(None)) };
                self.locals.push(value);
                self.item(&call.body, call.kind == MacroKind::OptFlatMap).map(Value::from)
            }
            (_, Value::List(list)) => {
                self.repeat(call, &mut list.iter().enumerate().map(|(at, item)| (at.into(), item)), false)
            }
            (_, Value::Map(map)) => {
                let entries = map.entries(&mut self.meter)?;
                self.repeat(call, &mut entries.into_iter(), true)
            }
            (_, other) => Err(format!("a macro needs a list or a map, not a value of type {}", other.kind())),
        }
    }

    fn repeat(
        &mut self,
        call: &'a Macro,
        entries: &mut dyn Iterator<Item = (Value<'a>, Value<'a>)>,
        over_keys: bool,
    ) -> Result<Value<'a>> {
        let outer = self.locals.len();
        let (mut items, mut pairs, mut matches, mut failure) = (Vec::new(), Vec::new(), 0, None);
        for (key, value) in entries {
            self.meter.spend(1)?;
            self.locals.truncate(outer);
            let single = if over_keys { key.clone() } else { value.clone() };
            match call.pairs {
                true => self.locals.extend([key.clone(), value]),
                false => self.locals.push(single.clone()),
            }
            if let Some(filter) = &call.filter
                && !self.truth(filter)?
            {
                continue;
            }
            match call.kind {
                MacroKind::All | MacroKind::Exists => match self.truth(&call.body) {
                    Ok(truth) if truth == (call.kind == MacroKind::Exists) => return Ok(truth.into()),
                    Ok(_) => {}
                    Err(cause) => failure = failure.or(Some(cause)),
                },
                MacroKind::ExistsOne => matches += usize::from(self.truth(&call.body)?),
                MacroKind::ToMap => pairs.push((key, self.value(&call.body)?)),
                MacroKind::SortBy => pairs.push((self.value(&call.body)?, single)),
                _ => items.push(self.value(&call.body)?),
            }
        }
        match call.kind {
            MacroKind::All | MacroKind::Exists => {
                failure.map_or(Ok((call.kind == MacroKind::All).into()), Err)
            }
            MacroKind::ExistsOne => Ok((matches == 1).into()),
            MacroKind::ToMap => self.map_of(pairs),
            MacroKind::SortBy => functions::list::sort(pairs, &mut self.meter),
            _ => Ok(items.into()),
        }
    }
}

fn optional(value: Value) -> Result<Option<Value>> {
    match value {
        Value::Optional(inner) => Ok(inner.map(Rc::unwrap_or_clone)),
        other => Err(format!("an optional such as a.?b is needed, not a value of type {}", other.kind())),
    }
}
