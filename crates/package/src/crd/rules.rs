//! The CEL rules that a CRD carries.
//!
//! One rule that the API server cannot compile, or thinks too costly, makes it refuse the whole CRD. So a rule
//! goes in only if it is within a small subset of CEL, whose types and cost are worked out here. Davit checks
//! every rule itself in any case.

use davit_expression::parse_quantity;
use serde_json::{Value, json};

use crate::cel::{Token, tokens};
use crate::schema::{Pattern, Schema, Type};
use crate::text_of;

/// Half of what the API server allows for one rule, and for all of a CRD's.
const MAX_RULE_COST: u64 = 5_000_000;
const MAX_TOTAL_COST: u64 = 50_000_000;
/// What it takes a string of no stated length to be.
const MAX_BYTES: u64 = 3 << 20;
/// Keeps a rule within the nesting that its parser takes.
const MAX_TOKENS: usize = 120;
const MAX_DEPTH: usize = 8;
/// A property with one of these names is spelled otherwise in the API server's rules.
const RESERVED: &str = "true false null in as break const continue else for function if import let loop package \
    namespace return var void while";

/// The cost that a CRD's rules have taken so far.
#[derive(Default)]
pub(super) struct Allowance {
    spent: u64,
}

impl Allowance {
    /// The `x-kubernetes-validations` of a value that may stand in an object `copies` times.
    pub fn rules(&mut self, schema: &Schema, copies: u64) -> Vec<Value> {
        let own = schema
            .rules
            .iter()
            .filter_map(|v| Some((v.source().into(), v.complaint(), cost(v.source(), schema)?)));
        let mut rules = Vec::new();
        for (rule, message, cost) in bounds(schema).into_iter().chain(own) {
            let cost = cost.saturating_mul(copies.max(1));
            if cost <= MAX_RULE_COST && self.spent + cost <= MAX_TOTAL_COST {
                self.spent += cost;
                rules.push(json!({"rule": rule, "message": message}));
            }
        }
        rules
    }
}

/// The limits that OpenAPI cannot express, each with its message and cost.
fn bounds(schema: &Schema) -> Vec<(String, String, u64)> {
    [(&schema.minimum, "least", ">="), (&schema.maximum, "most", "<=")]
        .into_iter()
        .filter_map(|(bound, side, sign)| {
            let limit = text_of(&bound.as_ref()?.value);
            let (rule, cost) = if schema.kind == Type::Duration {
                (format!("duration(self) {sign} duration('{limit}')"), 100)
            } else if schema.counts_bytes() {
                let milli = parse_quantity(&limit).filter(|milli| milli % 1000 == 0)?;
                let number = i64::try_from(milli / 1000).ok()?;
                let text = format!("quantity(self).compareTo(quantity('{limit}')) {sign} 0");
                (format!("type(self) == int ? self {sign} {number} : {text}"), MAX_BYTES / 5)
            } else {
                return None;
            };
            Some((rule, format!("must be at {side} {limit}"), cost))
        })
        .collect()
}

/// No less than the API server's estimate, if it is sure to take the rule and to give Davit's answer.
fn cost(source: &str, schema: &Schema) -> Option<u64> {
    let tokens = tokens(source);
    if tokens.len() > MAX_TOKENS || source.len() > 2000 || source.contains("//") {
        return None;
    }
    let mut checker = Checker { rest: &tokens, root: schema, cost: 2 * tokens.len() as u64, depth: 0 };
    let sort = checker.expression()?;
    (matches!(sort, Sort::Bool) && checker.rest.is_empty()).then_some(checker.cost)
}

/// The type of an expression.
#[derive(Clone, Copy)]
enum Sort<'a> {
    Bool,
    Int,
    Double,
    /// With its most bytes.
    Text(u64),
    /// A list, a map or an object.
    Container(&'a Schema),
}

impl<'a> Sort<'a> {
    fn of(schema: &'a Schema) -> Option<Self> {
        Some(match schema.kind {
            _ if schema.nullable => return None,
            Type::Boolean => Self::Bool,
            Type::Integer => Self::Int,
            Type::Number => Self::Double,
            // A format makes it a timestamp, a duration or bytes there.
            Type::String | Type::Duration if schema.format.is_none() => {
                Self::Text(schema.max_size.map_or(MAX_BYTES, |characters| characters * 4))
            }
            Type::Object => Self::Container(schema),
            // A list or a map of what CEL cannot see is itself unseen.
            Type::Array | Type::Map => Self::of(schema.element()).map(|_| Self::Container(schema))?,
            _ => return None,
        })
    }
}

struct Checker<'a> {
    rest: &'a [Token<'a>],
    root: &'a Schema,
    cost: u64,
    depth: usize,
}

impl<'a> Checker<'a> {
    fn next(&mut self) -> Option<Token<'a>> {
        self.rest.split_off_first().copied()
    }

    fn take(&mut self, signs: &[&str]) -> Option<&'a str> {
        match self.rest.first()? {
            Token::Sign(sign) | Token::Name(sign) if signs.contains(sign) => self.next().map(|_| *sign),
            _ => None,
        }
    }

    fn scan(&mut self, bytes: u64, times: u64) {
        self.cost = self.cost.saturating_add((bytes / 10 + 2).saturating_mul(times));
    }

    fn expression(&mut self) -> Option<Sort<'a>> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let mut sort = self.logic()?;
        if self.take(&["?"]).is_some() {
            let then = self.logic()?;
            self.take(&[":"])?;
            sort = match (sort, then, self.expression()?) {
                (Sort::Bool, Sort::Bool, Sort::Bool) | (Sort::Bool, Sort::Int, Sort::Int) => then,
                _ => return None,
            };
        }
        self.depth -= 1;
        Some(sort)
    }

    fn logic(&mut self) -> Option<Sort<'a>> {
        let sort = self.relation()?;
        while self.take(&["&&", "||"]).is_some() {
            matches!((sort, self.relation()?), (Sort::Bool, Sort::Bool)).then_some(())?;
        }
        Some(sort)
    }

    fn relation(&mut self) -> Option<Sort<'a>> {
        let left = self.sum()?;
        match self.take(&["==", "!=", "<", "<=", ">", ">=", "in"]) {
            None => return Some(left),
            Some("in") => {
                self.take(&["["])?;
                loop {
                    let item = self.sum()?;
                    self.compare(left, item, false)?;
                    if self.take(&[",", "]"])? == "]" {
                        break;
                    }
                }
                self.cost = self.cost.saturating_add(20);
            }
            Some(sign) => {
                let right = self.sum()?;
                self.compare(left, right, sign.starts_with(['<', '>']))?;
            }
        }
        Some(Sort::Bool)
    }

    fn compare(&mut self, left: Sort, right: Sort, ordering: bool) -> Option<()> {
        match (left, right) {
            (Sort::Text(a), Sort::Text(b)) => self.scan(a.min(b), 1),
            (Sort::Int, Sort::Int) | (Sort::Double, Sort::Double) => {}
            (Sort::Int, Sort::Double) | (Sort::Double, Sort::Int) if ordering => {}
            (Sort::Bool, Sort::Bool) if !ordering => {}
            _ => return None,
        }
        Some(())
    }

    fn sum(&mut self) -> Option<Sort<'a>> {
        let sort = self.unary()?;
        while self.take(&["+", "-", "*", "/", "%"]).is_some() {
            matches!((sort, self.unary()?), (Sort::Int, Sort::Int)).then_some(())?;
        }
        Some(sort)
    }

    fn unary(&mut self) -> Option<Sort<'a>> {
        match (self.take(&["!", "-"]), self.member()?) {
            (None, sort)
            | (Some("!"), sort @ Sort::Bool)
            | (Some("-"), sort @ (Sort::Int | Sort::Double)) => Some(sort),
            _ => None,
        }
    }

    fn member(&mut self) -> Option<Sort<'a>> {
        let mut sort = self.primary()?;
        while self.take(&["."]).is_some() {
            let Token::Name(name) = self.next()? else { return None };
            sort = match self.take(&["("]) {
                Some(_) => self.method(sort, name)?,
                None => property(sort, name)?,
            };
        }
        Some(sort)
    }

    fn method(&mut self, subject: Sort, name: &str) -> Option<Sort<'a>> {
        if name == "size" {
            return self.take(&[")"]).and(size(subject));
        }
        let (Sort::Text(bytes), Token::Text(argument)) = (subject, self.next()?) else { return None };
        match name {
            _ if argument.contains('\\') => return None,
            "startsWith" | "endsWith" => self.scan(argument.len() as u64, 1),
            "contains" => self.scan(bytes, argument.len() as u64 / 10 + 1),
            "matches" if Pattern::parse(argument).is_ok() => self.scan(bytes, argument.len() as u64 / 4 + 1),
            _ => return None,
        }
        self.take(&[")"]).map(|_| Sort::Bool)
    }

    fn primary(&mut self) -> Option<Sort<'a>> {
        match self.next()? {
            Token::Name("self") => Sort::of(self.root),
            Token::Name("true" | "false") => Some(Sort::Bool),
            Token::Name("size") => {
                self.take(&["("])?;
                let subject = self.expression()?;
                self.take(&[")"]).and(size(subject))
            }
            Token::Name("has") => {
                self.take(&["("])?;
                self.take(&["self"])?;
                self.take(&["."])?;
                let mut sort = Sort::of(self.root)?;
                loop {
                    let Token::Name(name) = self.next()? else { return None };
                    sort = property(sort, name)?;
                    if self.take(&[".", ")"])? == ")" {
                        return Some(Sort::Bool);
                    }
                }
            }
            Token::Number(text) if text.parse::<i64>().is_ok() => Some(Sort::Int),
            Token::Number(text) => {
                let digits = |part: &str| part.parse::<u32>().is_ok();
                text.split_once('.').filter(|(a, b)| digits(a) && digits(b)).map(|_| Sort::Double)
            }
            Token::Text(text) if !text.contains('\\') => Some(Sort::Text(text.len() as u64)),
            Token::Sign("(") => {
                let sort = self.expression()?;
                self.take(&[")"]).map(|_| sort)
            }
            _ => None,
        }
    }
}

fn size<'a>(subject: Sort) -> Option<Sort<'a>> {
    match subject {
        // A map's null values count there, and not in Davit.
        Sort::Container(schema) if schema.kind == Type::Map && !schema.element().kind.is_scalar() => None,
        Sort::Container(schema) if schema.kind != Type::Object => Some(Sort::Int),
        Sort::Text(_) => Some(Sort::Int),
        _ => None,
    }
}

/// One that Davit may fill in has another value there.
fn property<'a>(subject: Sort<'a>, name: &str) -> Option<Sort<'a>> {
    let Sort::Container(schema) = subject else { return None };
    let plain = !name.contains("__") && !RESERVED.split_whitespace().any(|word| word == name);
    Sort::of(schema.properties.get(name).filter(|property| plain && !property.has_default())?)
}
