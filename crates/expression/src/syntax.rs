//! From source to a tree whose names are all known.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::parser::PrattParser;
use serde_json::Value as Json;

use crate::functions::{self, Function};
use crate::meter::Meter;
use crate::operators::Operator;
use crate::value::TYPES;
use crate::{Result, quoted};

const MAX_SOURCE: usize = 8 << 10;
const MAX_BRACKETS: u16 = 32;
const MAX_DEPTH: usize = 100;
/// The parser's limit on recursion misses chains such as `a ? b : c ? ...`, which only the length bounds.
const PARSER_STACK: usize = 64 << 20;

pub(crate) enum Node {
    Constant(Json),
    Uint(u64),
    Double(f64),
    Bytes(Vec<u8>),
    Type(&'static str),
    Variable(String),
    /// A macro's variable, by its place among those in scope.
    Local(usize),
    /// The flag marks an item written with `?`.
    List(Vec<(Node, bool)>),
    Map(Vec<(Node, Node, bool)>),
    Index(Box<[Node; 2]>, Access),
    Binary(Operator, Box<[Node; 2]>),
    /// `||` or `&&`, by the value that decides it.
    Logic(bool, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
    /// `or`, or with the flag `orValue`.
    Fallback(Box<[Node; 2]>, bool),
    Call(&'static Function, Vec<Node>),
    Macro(Box<Macro>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Plain,
    Optional,
    Presence,
}

pub(crate) struct Macro {
    pub(crate) kind: MacroKind,
    pub(crate) range: Node,
    /// Whether it binds both the index or key and the value.
    pub(crate) pairs: bool,
    pub(crate) filter: Option<Node>,
    pub(crate) body: Node,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MacroKind {
    All,
    Exists,
    ExistsOne,
    ToList,
    ToMap,
    SortBy,
    OptMap,
    OptFlatMap,
    Bind,
}

/// Macros that the parser leaves as calls: the name, the number of variables, and whether a filter may follow.
const MACROS: &[(&str, MacroKind, usize, bool)] = &[
    ("all", MacroKind::All, 2, false),
    ("exists", MacroKind::Exists, 2, false),
    ("existsOne", MacroKind::ExistsOne, 2, false),
    ("exists_one", MacroKind::ExistsOne, 2, false),
    ("transformList", MacroKind::ToList, 2, true),
    ("transformMap", MacroKind::ToMap, 2, true),
    ("sortBy", MacroKind::SortBy, 1, false),
    ("optMap", MacroKind::OptMap, 1, false),
    ("optFlatMap", MacroKind::OptFlatMap, 1, false),
];
const OTHER_FORMS: &[&str] = &["has", "map", "filter", "or", "orValue", "cel.bind"];

/// Gives the tree, and the variables that it reads.
pub(crate) fn parse(source: &str, variables: &[&str]) -> Result<(Node, BTreeSet<String>)> {
    if source.len() > MAX_SOURCE {
        return Err(format!("it is longer than {MAX_SOURCE} bytes"));
    }
    if source.trim().is_empty() {
        return Err("it is empty".into());
    }
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK);
        let parser = parser.spawn_scoped(scope, || {
            let mut names = Names { variables, ..Names::default() };
            Ok((names.node(&read(source)?)?, names.mentioned))
        });
        let parser = parser.map_err(|error| format!("cannot start the parser: {error}"))?;
        parser.join().unwrap_or_else(|_| Err("it cannot be parsed".into()))
    })
}

fn read(source: &str) -> Result<IdedExpr> {
    let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
    parser.max_recursion_depth(MAX_BRACKETS).parse(source).map_err(|errors| {
        if errors.errors.iter().any(|error| error.msg.starts_with("expression recursion limit")) {
            return format!("its brackets are nested more than {MAX_BRACKETS} deep");
        }
        let Some(error) = errors.errors.iter().find(|error| error.pos.0 > 0) else {
            return "bad syntax".into();
        };
        let cause = error.msg.trim_start_matches("Syntax error: ").chars().take(120);
        let cause: String = cause.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let hint = if source.contains("?.") { "; an optional field is written a.?b" } else { "" };
        format!("bad syntax at line {}, column {}: {cause}{hint}", error.pos.0, error.pos.1)
    })
}

fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let distance = |other: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let (distance, nearest) = known.map(|other| (distance(other), other)).min()?;
    (distance <= (name.len() / 3).clamp(1, 3)).then(|| format!("; did you mean {nearest}?"))
}

#[derive(Default)]
struct Names<'a> {
    variables: &'a [&'a str],
    locals: Vec<String>,
    mentioned: BTreeSet<String>,
    depth: usize,
    /// Pays for checking regular expressions.
    meter: Meter,
}

impl Names<'_> {
    fn node(&mut self, expression: &IdedExpr) -> Result<Node> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let node = match &expression.expr {
            Expr::Literal(literal) => match literal {
                LiteralValue::Null => Node::Constant(Json::Null),
                LiteralValue::Boolean(truth) => Node::Constant((**truth).into()),
                LiteralValue::Int(int) => Node::Constant((**int).into()),
                LiteralValue::String(text) => Node::Constant(text.inner().into()),
                LiteralValue::UInt(uint) => Node::Uint(**uint),
                LiteralValue::Double(x) => Node::Double(**x),
                LiteralValue::Bytes(bytes) => Node::Bytes(bytes.inner().into()),
            },
            Expr::Ident(name) => self.name(name)?,
            Expr::Select(select) => Node::Index(
                Box::new([self.node(&select.operand)?, Node::Constant(unescape(&select.field).into())]),
                if select.test { Access::Presence } else { Access::Plain },
            ),
            Expr::List(list) => {
                let items = list.elements.iter().enumerate();
                let items =
                    items.map(|(at, item)| Ok((self.node(item)?, list.optional_indices.contains(&at))));
                Node::List(items.collect::<Result<_>>()?)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(e) => Ok((self.node(&e.key)?, self.node(&e.value)?, e.optional)),
                    EntryExpr::StructField(_) => Err("bad syntax in a map".into()),
                });
                Node::Map(entries.collect::<Result<_>>()?)
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(expanded) => self.standard_macro(expanded)?,
            Expr::Struct(message) => return Err(format!("unknown type {}", quoted(&message.type_name))),
            Expr::Unspecified => return Err("bad syntax".into()),
        };
        self.depth -= 1;
        Ok(node)
    }

    fn pair(&mut self, a: &IdedExpr, b: &IdedExpr) -> Result<Box<[Node; 2]>> {
        Ok(Box::new([self.node(a)?, self.node(b)?]))
    }

    fn name(&mut self, name: &str) -> Result<Node> {
        if let Some(at) = self.locals.iter().rposition(|local| local == name) {
            return Ok(Node::Local(at));
        }
        let name = name.trim_start_matches('.');
        if self.variables.contains(&name) {
            self.mentioned.insert(name.into());
            return Ok(Node::Variable(name.into()));
        }
        TYPES.iter().find(|known| **known == name).map(|known| Node::Type(known)).ok_or_else(|| {
            let known = self.variables.iter().copied().chain(self.locals.iter().map(String::as_str));
            let hint = suggestion(name, known).unwrap_or_else(|| match self.variables {
                [] => String::new(),
                variables => format!("; known here: {}", variables.join(", ")),
            });
            format!("unknown variable {}{hint}", quoted(name))
        })
    }

    fn call(&mut self, call: &CallExpr) -> Result<Node> {
        let (mut name, mut target) = (call.func_name.clone(), call.target.as_deref());
        if let Some(Expr::Ident(prefix)) = target.map(|target| &target.expr)
            && ["base64", "cel", "math", "optional", "sets"].contains(&prefix.as_str())
            && !self.locals.contains(prefix)
            && !self.variables.contains(&prefix.as_str())
        {
            (name, target) = (format!("{prefix}.{name}"), None);
        }
        if let Some((_, kind, count, filters)) = MACROS.iter().find(|(known, ..)| *known == name)
            && let (Some(range), Some((names, rest))) = (target, call.args.split_at_checked(*count))
        {
            match rest {
                [body] => return self.build(*kind, range, &identifiers(&name, names)?, None, body),
                [filter, body] if *filters => {
                    return self.build(*kind, range, &identifiers(&name, names)?, Some(filter), body);
                }
                _ => {}
            }
        }
        Ok(match (target, name.as_str(), call.args.as_slice()) {
            (None, operators::CONDITIONAL, [a, b, c]) => {
                Node::Choice(Box::new([self.node(a)?, self.node(b)?, self.node(c)?]))
            }
            (None, operators::LOGICAL_OR, [a, b]) => Node::Logic(true, self.pair(a, b)?),
            (None, operators::LOGICAL_AND, [a, b]) => Node::Logic(false, self.pair(a, b)?),
            (None, operators::INDEX, [a, b]) => Node::Index(self.pair(a, b)?, Access::Plain),
            (None, operators::OPT_INDEX | operators::OPT_SELECT, [a, b]) => {
                Node::Index(self.pair(a, b)?, Access::Optional)
            }
            (None, name, [a, b]) if let Some(operator) = Operator::named(name) => {
                Node::Binary(operator, self.pair(a, b)?)
            }
            (Some(a), "or" | "orValue", [b]) => Node::Fallback(self.pair(a, b)?, name == "orValue"),
            (None, "cel.bind", [local, value, body]) => {
                let names = identifiers(&name, std::slice::from_ref(local))?;
                self.build(MacroKind::Bind, value, &names, None, body)?
            }
            _ => self.function(&name, target, &call.args)?,
        })
    }

    fn function(&mut self, name: &str, target: Option<&IdedExpr>, arguments: &[IdedExpr]) -> Result<Node> {
        let forms = || MACROS.iter().map(|(name, ..)| *name).chain(OTHER_FORMS.iter().copied());
        let Some(function) = functions::all().find(|function| function.name == name) else {
            if forms().any(|form| form == name) {
                return Err(format!("{name} cannot be called with these arguments"));
            }
            let hint = suggestion(name, functions::all().map(|function| function.name).chain(forms()));
            return Err(format!("unknown function {}{}", quoted(name), hint.unwrap_or_default()));
        };
        function.check(target.is_some(), arguments.len())?;
        let arguments: Vec<_> =
            target.into_iter().chain(arguments).map(|a| self.node(a)).collect::<Result<_>>()?;
        if let ("matches" | "find" | "findAll", Some(Node::Constant(Json::String(pattern)))) =
            (name, arguments.get(1))
        {
            functions::pattern::compile(pattern, &mut self.meter)
                .map_err(|cause| format!("{name}: {cause}"))?;
        }
        Ok(Node::Call(function, arguments))
    }

    /// Undoes the parser's expansion, in which `map` would copy its result for each item.
    fn standard_macro(&mut self, expanded: &ComprehensionExpr) -> Result<Node> {
        fn parts(expression: &IdedExpr) -> &[IdedExpr] {
            match &expression.expr {
                Expr::Call(call) => &call.args,
                Expr::List(list) => &list.elements,
                _ => &[],
            }
        }
        fn appended(step: &IdedExpr) -> Option<&IdedExpr> {
            parts(parts(step).get(1)?).first()
        }
        let (kind, filter, body) = match (&expanded.accu_init.expr, parts(&expanded.loop_step)) {
            (Expr::Literal(LiteralValue::Boolean(start)), [_, body]) => {
                (if **start { MacroKind::All } else { MacroKind::Exists }, None, Some(body))
            }
            (Expr::Literal(LiteralValue::Int(_)), [body, _, _]) => (MacroKind::ExistsOne, None, Some(body)),
            (_, [filter, step, _]) => (MacroKind::ToList, Some(filter), appended(step)),
            _ => (MacroKind::ToList, None, appended(&expanded.loop_step)),
        };
        let body = body.ok_or("bad syntax in a macro")?;
        self.build(kind, &expanded.iter_range, &[&expanded.iter_var], filter, body)
    }

    fn build(
        &mut self,
        kind: MacroKind,
        range: &IdedExpr,
        names: &[&str],
        filter: Option<&IdedExpr>,
        body: &IdedExpr,
    ) -> Result<Node> {
        let (range, outer) = (self.node(range)?, self.locals.len());
        self.locals.extend(names.iter().map(|name| name.to_string()));
        let (filter, body) = (filter.map(|filter| self.node(filter)).transpose()?, self.node(body)?);
        self.locals.truncate(outer);
        Ok(Node::Macro(Box::new(Macro { kind, range, pairs: names.len() == 2, filter, body })))
    }
}

fn identifiers<'e>(name: &str, arguments: &'e [IdedExpr]) -> Result<Vec<&'e str>> {
    let identifier = |argument: &'e IdedExpr| match &argument.expr {
        Expr::Ident(local) => Ok(local.as_str()),
        _ => Err(format!("{name} must begin with the names of its variables")),
    };
    arguments.iter().map(identifier).collect()
}

/// Reads a field's name as the API server does in a rule, where `a-b` is written `a__dash__b`.
fn unescape(field: &str) -> String {
    const RESERVED: &str = "true false null in as break const continue else for function if import let loop \
                            package namespace return var void while";
    match field.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")) {
        Some(word) if RESERVED.split(' ').any(|reserved| reserved == word) => word.into(),
        _ => [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")]
            .iter()
            .fold(field.into(), |field: String, (escape, text)| field.replace(escape, text)),
    }
}
