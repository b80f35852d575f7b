//! Go's regular expressions, at a cost that can be counted.
//!
//! A pattern is respelled where Rust's syntax differs and compiled to an automaton. The search backtracks
//! but never tries one state at one position twice, so finding all matches takes at most states × bytes
//! moves, each of which is charged. A library's search could not be stopped by the budget.

use std::ops::Range;

use regex_automata::PatternID;
use regex_automata::nfa::thompson::{Compiler, NFA, State};
use regex_automata::util::primitives::StateID;
use regex_syntax::ParserBuilder;
use regex_syntax::ast::ErrorKind;

use crate::Budget;
use crate::budget::MAX_NESTING;
use crate::error::{Fault, Result};

const MAX_AUTOMATON: usize = 1 << 20;
const INVALID: &str = "the regular expression is not valid";

pub(crate) struct Pattern(NFA);

/// The start and the end of each group in turn, the whole match first.
pub(super) struct Match(Vec<Option<usize>>);

impl Match {
    pub fn range(&self) -> Range<usize> {
        self.group(0).unwrap_or_default()
    }

    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        let [start, end] = *self.0.as_chunks().0.get(number)?;
        Some(start?..end?)
    }
}

impl Pattern {
    /// The inner error says why the text is no pattern.
    pub(super) fn compile(text: &str, budget: &mut Budget) -> Result<Result<Pattern, &'static str>> {
        budget.steps(500 + text.len() * 20)?;
        let Some(respelled) = respell(text) else { return Ok(Err(INVALID)) };
        // A class can span all of Unicode, and ignoring case then visits each character in it.
        let wide = respelled.matches(|c: char| !c.is_ascii()).count()
            + ["\\p", "\\P", "\\x{", "[^", ":^"]
                .iter()
                .map(|mark| respelled.matches(mark).count())
                .sum::<usize>();
        let flags = |group: &str| group.chars().take_while(|c| "imsU-".contains(*c)).any(|c| c == 'i');
        budget.steps(wide * if text.split("(?").skip(1).any(flags) { 50_000 } else { 1000 })?;
        let too_large = || Fault::limit("the regular expression is too large");
        let tree = match ParserBuilder::new()
            .octal(true)
            .utf8(false)
            .nest_limit(MAX_NESTING)
            .build()
            .parse(&respelled)
        {
            Ok(tree) => tree,
            Err(regex_syntax::Error::Parse(error))
                if matches!(error.kind(), ErrorKind::NestLimitExceeded(_)) =>
            {
                return Err(too_large());
            }
            Err(_) => return Ok(Err(INVALID)),
        };
        let limits = NFA::config().nfa_size_limit(Some(MAX_AUTOMATON));
        let nfa = Compiler::new().configure(limits).build_from_hir(&tree).map_err(|_| too_large())?;
        budget.steps(nfa.memory_usage() / 4)?;
        Ok(Ok(Pattern(nfa)))
    }

    pub(super) fn group_number(&self, name: &str) -> Option<usize> {
        self.0.group_info().to_index(PatternID::ZERO, name)
    }

    /// Up to `most` matches that do not overlap. An empty one may not touch the one before it.
    pub(super) fn find(&self, text: &[u8], most: usize, budget: &mut Budget) -> Result<Vec<Match>> {
        let row = self.0.states().len().div_ceil(8);
        budget.bytes(row.saturating_mul(text.len() + 1))?;
        let tried = vec![0; row * (text.len() + 1)];
        let slots = vec![None; self.0.group_info().slot_len()];
        let mut search = Search { nfa: &self.0, text, row, tried, slots, pending: vec![], moves: 0, budget };
        let mut matches: Vec<Match> = vec![];
        let mut at = 0;
        while matches.len() < most && at <= text.len() {
            let start = at;
            at += bstr::decode_utf8(&text[at..]).1.max(1);
            if let Some(found) = search.attempt(start)? {
                at = at.max(found.range().end);
                if matches.last().is_none_or(|last| last.range().end != found.range().end) {
                    matches.push(found);
                }
            }
        }
        Ok(matches)
    }
}

enum Task {
    Try(StateID, usize),
    Restore(usize, Option<usize>),
}

struct Search<'a> {
    nfa: &'a NFA,
    text: &'a [u8],
    /// For each position, `row` bytes with a bit for each state.
    tried: Vec<u8>,
    row: usize,
    slots: Vec<Option<usize>>,
    pending: Vec<Task>,
    moves: usize,
    budget: &'a mut Budget,
}

impl Search<'_> {
    fn attempt(&mut self, start: usize) -> Result<Option<Match>> {
        self.pending.push(Task::Try(self.nfa.start_anchored(), start));
        while let Some(task) = self.pending.pop() {
            self.moves += 1;
            if self.moves.is_multiple_of(4) {
                self.budget.steps(1)?;
            }
            match task {
                Task::Restore(slot, before) => self.slots[slot] = before,
                Task::Try(state, at) if self.advance(state, at)? => {
                    self.pending.clear();
                    // All else that was tried from here on has failed, and would again.
                    self.tried[at * self.row..][..self.row].fill(0);
                    self.budget.steps(self.slots.len() + self.row / 64)?;
                    let fresh = vec![None; self.slots.len()];
                    return Ok(Some(Match(std::mem::replace(&mut self.slots, fresh))));
                }
                Task::Try(..) => {}
            }
        }
        Ok(None)
    }

    /// Queues what follows `state`, the preferred way last, and tells whether it is the match.
    fn advance(&mut self, state: StateID, at: usize) -> Result<bool> {
        let (cell, bit) =
            (&mut self.tried[at * self.row + state.as_usize() / 8], 1 << (state.as_usize() % 8));
        if *cell & bit != 0 {
            return Ok(false);
        }
        *cell |= bit;
        let room = self.pending.capacity();
        let consumed = |next: Option<StateID>| next.map(|next| Task::Try(next, at + 1));
        match self.nfa.state(state) {
            State::Match { .. } => return Ok(true),
            State::Fail => {}
            State::ByteRange { trans } => {
                self.pending.extend(consumed(trans.matches(self.text, at).then_some(trans.next)))
            }
            State::Sparse(ranges) => self.pending.extend(consumed(ranges.matches(self.text, at))),
            State::Dense(table) => self.pending.extend(consumed(table.matches(self.text, at))),
            State::Look { look, next } => {
                self.pending.extend(
                    self.nfa.look_matcher().matches(*look, self.text, at).then_some(Task::Try(*next, at)),
                );
            }
            State::Union { alternates } => {
                self.pending.extend(alternates.iter().rev().map(|&next| Task::Try(next, at)))
            }
            State::BinaryUnion { alt1, alt2 } => {
                self.pending.extend([Task::Try(*alt2, at), Task::Try(*alt1, at)])
            }
            State::Capture { next, slot, .. } => {
                let before = self.slots[slot.as_usize()].replace(at);
                self.pending.extend([Task::Restore(slot.as_usize(), before), Task::Try(*next, at)]);
            }
        }
        self.budget.elements(self.pending.capacity() - room)?;
        Ok(false)
    }
}

/// In Go, `\d`, `\s`, `\w` and `\b` know only ASCII, classes do not nest, and a stray `{` is itself.
fn respell(pattern: &str) -> Option<String> {
    let mut out = String::new();
    let mut rest = pattern;
    // Inside a class: where its members start in `out`, and whether the last could start a range.
    let mut class: Option<usize> = None;
    let (mut may_range, mut in_range) = (false, false);
    while let Some(c) = take(&mut rest) {
        let mut single = !std::mem::take(&mut in_range);
        match (c, class) {
            ('\\', _) => single &= escape(&mut rest, &mut out)?,
            ('[', None) => {
                out.push(c);
                if let Some(members) = rest.strip_prefix('^') {
                    out.push('^');
                    rest = members;
                }
                (class, single) = (Some(out.len()), false);
            }
            ('[', Some(_))
                if let Some(end) =
                    rest.strip_prefix(':').and_then(|r| r[..r.floor_char_boundary(9)].find(":]")) =>
            {
                out.push(c);
                out.push_str(&rest[..end + 3]);
                (rest, single) = (&rest[end + 3..], false);
            }
            (']', Some(start)) if out.len() > start => {
                out.push(c);
                class = None;
            }
            ('-', Some(_)) if may_range && !rest.starts_with(']') => {
                out.push(c);
                (in_range, single) = (true, false);
            }
            (_, Some(_)) => literal(c, &mut out),
            ('{', None) => match repetition(rest) {
                Some(counts) if counts.split(',').any(|n| n.parse().is_ok_and(|n: u32| n > 1000)) => {
                    return None;
                }
                Some(_) => out.push(c),
                None => literal(c, &mut out),
            },
            _ => out.push(c),
        }
        may_range = single;
    }
    Some(out)
}

fn take(text: &mut &str) -> Option<char> {
    let c = text.chars().next()?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

fn literal(c: char, out: &mut String) {
    if "\\.+*?()|[]{}^$#&-~".contains(c) {
        out.push('\\');
    }
    out.push(c);
}

/// The counts in `{2}`, `{2,}` or `{2,5}`, given the text after the brace.
fn repetition(text: &str) -> Option<&str> {
    let after = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    let counts = &text[..text.len() - after.len()];
    (after.starts_with('}') && counts.starts_with(|c| c != ',') && counts.matches(',').count() < 2)
        .then_some(counts)
}

/// Respells what follows a backslash, and tells whether it stands for one character.
fn escape(rest: &mut &str, out: &mut String) -> Option<bool> {
    let c = take(rest)?;
    match c {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        'w' => out.push_str("[0-9A-Za-z_]"),
        'W' => out.push_str("[^0-9A-Za-z_]"),
        's' => out.push_str(r"[\t\n\f\r ]"),
        'S' => out.push_str(r"[^\t\n\f\r ]"),
        'b' | 'B' => out.push_str(&format!("(?-u:\\{c})")),
        'Q' => {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|c| literal(c, out));
            *rest = after;
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let (name, after) = rest[1..].split_once('}')?;
            let negated = name.starts_with('^') != (c == 'P');
            let letter = if negated {
                'P'
            } else if c == 'x' {
                c
            } else {
                'p'
            };
            out.push_str(&format!("\\{letter}{{{}}}", name.trim_start_matches('^')));
            *rest = after;
        }
        // A lone digit would be a back-reference.
        '1'..='7' if !rest.starts_with(|c| ('0'..='7').contains(&c)) => return None,
        '0'..='7' | 'a' | 'f' | 'n' | 'r' | 't' | 'v' | 'x' | 'A' | 'z' | 'p' | 'P' => out.extend(['\\', c]),
        _ if c.is_ascii() && !c.is_ascii_alphanumeric() => literal(c, out),
        _ => return None,
    }
    Some(!"dDwWsSpP".contains(c))
}
