//! The crate's one error type.

/// Why a call failed. Messages name the cause and, where there is one, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Data, a structure or a setting makes no sense.
    #[error("{0}")]
    InvalidInput(String),
    /// The job would need too much memory or time; nothing was allocated for it.
    #[error("{0}")]
    TooLarge(String),
    /// Parameters or weights stopped being finite.
    #[error("{0}")]
    Diverged(String),
    /// A [`Cancel`](crate::Cancel) flag was raised.
    #[error("cancelled")]
    Cancelled,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A user's own learner or reduction failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::InvalidInput(format!($($message)+)) };
}

/// Returns [`Error::InvalidInput`] unless the condition holds. NaN fails every comparison.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    }};
}

pub(crate) use {ensure, invalid};
