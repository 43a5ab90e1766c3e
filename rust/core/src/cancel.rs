//! Calling off a long computation from another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

thread_local! {
    /// The flag of the call for which this thread is working.
    static CURRENT: RefCell<Cancel> = RefCell::default();
}

/// A flag that another thread raises to end a long call with [`Error::Cancelled`].
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// Puts the outer flag back, after a panic too.
struct Outer(Cancel);

impl Drop for Outer {
    fn drop(&mut self) {
        CURRENT.set(self.0.clone());
    }
}

impl Cancel {
    /// Asks every call that holds a clone of this flag to return soon.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Runs calls that take no flag of their own, such as a population's. Once this one is raised
    /// their sweeps are skipped, and their result is replaced by the error.
    pub fn over<T>(&self, task: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = self.as_current(task);
        self.check().and(result)
    }

    pub(crate) fn as_current<T>(&self, task: impl FnOnce() -> T) -> T {
        let _outer = Outer(CURRENT.replace(self.clone()));
        task()
    }

    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_raised() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
