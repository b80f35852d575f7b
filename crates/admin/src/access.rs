//! A search through the generated kinds by someone who may read only some of them.

use davit_cluster::Error;

#[derive(Default)]
pub(crate) struct Access {
    granted: bool,
    refusal: Option<Error>,
}

impl Access {
    /// What a read gave, or nothing if it was not permitted.
    pub fn take<T: Default>(&mut self, read: Result<T, Error>) -> Result<T, Error> {
        match read {
            Err(error) if error.code() == Some(403) => {
                self.refusal.get_or_insert(error);
                Ok(T::default())
            }
            read => read.inspect(|_| self.granted = true),
        }
    }

    /// Fails if every read was refused.
    pub fn require_any(&self) -> Result<(), Error> {
        self.refusal.clone().filter(|_| !self.granted).map_or(Ok(()), Err)
    }

    /// To follow a statement that something was not found.
    pub fn caveat(&self) -> &'static str {
        if self.refusal.is_some() { ", among the kinds that you may read" } else { "" }
    }
}
