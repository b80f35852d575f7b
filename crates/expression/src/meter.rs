//! The count of work. Whatever takes time or memory is paid for first.

use std::collections::BTreeMap;
use std::rc::Rc;

use regex_automata::nfa::thompson::pikevm::PikeVM;

use crate::Result;

const MAX_STEPS: usize = 2_000_000;
const BYTES_PER_STEP: usize = 16;
const MAX_VALUE_DEPTH: usize = 128;
/// What a map costs before it has any entry: it allocates room for several.
pub(crate) const MAP_STEPS: usize = 24;

#[derive(Default)]
pub(crate) struct Meter {
    steps: usize,
    /// Regular expressions that this evaluation has paid for.
    pub(crate) patterns: BTreeMap<String, Rc<PikeVM>>,
}

impl Meter {
    /// Once this has failed it always fails, so `||` and `exists` cannot absorb the error.
    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS { Err(format!("it takes more than {MAX_STEPS} steps")) } else { Ok(()) }
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Result<()> {
        self.spend(count / BYTES_PER_STEP)
    }

    /// Pays for a visit to a value that lies `depth` levels inside another.
    pub(crate) fn descend(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_VALUE_DEPTH {
            return Err(format!("a value is nested more than {MAX_VALUE_DEPTH} deep"));
        }
        self.spend(1)
    }
}
