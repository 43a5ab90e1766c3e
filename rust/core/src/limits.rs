//! The sizes past which a job is refused before anything is allocated.

use crate::{Error, Result};

/// Most levels of one variable: a level is a byte, and one value marks a gap.
pub const MAX_LEVELS: usize = 255;
/// Most visible variables, and most hidden ones.
pub const MAX_VARIABLES: usize = 1 << 24;
/// Most parameters. Training holds about [`BYTES_PER_PARAMETER`] for each.
pub const MAX_PARAMETERS: usize = 1 << 28;
/// Memory that training needs for each parameter.
pub const BYTES_PER_PARAMETER: usize = 64;
/// Most bytes in one population, sample or other working array.
pub const MAX_ARRAY_BYTES: usize = 1 << 33;

// Counts are floats, so that products of absurd sizes cannot overflow on the way here.

pub(crate) fn check_variables(count: f64) -> Result<()> {
    if count > MAX_VARIABLES as f64 {
        return Err(Error::TooLarge(format!(
            "the model would have {count:.0} variables in a layer; the limit is {MAX_VARIABLES}"
        )));
    }
    Ok(())
}

pub(crate) fn check_parameters(count: f64) -> Result<()> {
    if count > MAX_PARAMETERS as f64 {
        return Err(Error::TooLarge(format!(
            "the model would have {count:.0} parameters and need {:.0} GB of memory to train; the \
             limit is {MAX_PARAMETERS} parameters. Use fewer variables or levels, or a sparse graph",
            count * BYTES_PER_PARAMETER as f64 / 1e9
        )));
    }
    Ok(())
}

pub(crate) fn check_bytes(bytes: f64, what: &str) -> Result<()> {
    if bytes > MAX_ARRAY_BYTES as f64 {
        return Err(Error::TooLarge(format!(
            "{what} would need {:.0} GB of memory; the limit is {:.0} GB. Ask for fewer",
            bytes / 1e9,
            MAX_ARRAY_BYTES as f64 / 1e9
        )));
    }
    Ok(())
}
