//! All that a function can reach besides its arguments.

use std::cell::RefMut;
use std::collections::HashMap;
use std::rc::Rc;

use crate::error::Result;
use crate::functions::{Pattern, Stream};
use crate::value::{Dict, Slots};
use crate::{Budget, Functions};

/// The inputs of rendering that Go would take from the machine.
#[derive(Clone)]
pub struct Environment {
    pub now: jiff::Timestamp,
    pub seed: [u8; 32],
}

pub(crate) struct Runtime<'a> {
    pub budget: &'a mut Budget,
    pub functions: Functions,
    pub now: jiff::Timestamp,
    pub random: Stream,
    /// Regular expressions by their text, or why they do not compile.
    pub patterns: HashMap<Vec<u8>, Result<Rc<Pattern>, &'static str>>,
    /// Each map that was changed, with what it held before.
    journal: Vec<(Rc<Dict>, Slots)>,
}

impl<'a> Runtime<'a> {
    pub fn new(name: &str, functions: Functions, env: &Environment, budget: &'a mut Budget) -> Self {
        let random = Stream::new(&env.seed, name);
        Runtime { budget, functions, now: env.now, random, patterns: HashMap::new(), journal: vec![] }
    }

    pub fn is_davit(&self) -> bool {
        self.functions == Functions::Davit
    }

    /// The only way to change a map.
    pub fn edit<'d>(&mut self, dict: &'d Rc<Dict>) -> Result<RefMut<'d, Slots>> {
        let slots = dict.slots.borrow_mut();
        // An entry of its own, and a share of the tree that holds it.
        self.budget.elements(4)?;
        if !dict.saved.get() {
            self.budget.elements(32 + slots.len() * 4)?;
            self.journal.push((dict.clone(), slots.clone()));
            dict.saved.set(true);
        }
        Ok(slots)
    }
}

/// Undoing every change keeps one template from affecting the next. It also frees maps that were made to
/// hold themselves, since only a change can close such a loop.
impl Drop for Runtime<'_> {
    fn drop(&mut self) {
        for (dict, slots) in self.journal.drain(..) {
            dict.saved.set(false);
            drop(dict.slots.replace(slots));
        }
    }
}
