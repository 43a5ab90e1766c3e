//! The shape of a model: its variables, and how its parameters are grouped.

use std::ops::Range;

use crate::error::ensure;

use crate::kernel::{LANES, vectorised};
use crate::limits::{MAX_LEVELS, check_parameters, check_variables};
use crate::{Result, error::invalid};

/// The level of a cell that was not observed.
pub const MISSING: u8 = u8::MAX;

/// A model's variables and the size of its parameter vector.
#[derive(Clone, Debug)]
pub struct Layout {
    levels: Vec<usize>,
    unit_starts: Vec<usize>,
    pub(crate) binary: bool,
    pub(crate) n_hidden: usize,
    pub(crate) hidden_levels: usize,
    /// A row of the variables that potentials of zero leave only one level.
    pub(crate) fixed: Option<Vec<u8>>,
    pub(crate) has_zeros: bool,
    /// Rough nanoseconds for one sweep of one particle.
    pub(crate) sweep_cost: f64,
    pub(crate) parameters: ParameterLayout,
}

/// Parameters of single variables come first and are never penalised. Tables fill the rest.
#[derive(Clone, Debug)]
pub(crate) struct ParameterLayout {
    pub(crate) len: usize,
    pub(crate) n_unary: usize,
    pub(crate) tables: Vec<Table>,
}

/// A row-major block of couplings.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) n_rows: usize,
    pub(crate) n_columns: usize,
    pub(crate) margins: Option<Margins>,
    /// Whether the whole table is one edge for the L1 penalty, or each entry is.
    pub(crate) is_one_edge: bool,
}

/// The unary parameters whose statistics, multiplied, give a table's. Centring needs them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margins {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Uses of the table, over the product of the uses of its two margins: 1 unless tied.
    pub(crate) scale: f64,
}

impl Table {
    pub(crate) fn between(rows: Range<usize>, columns: Range<usize>, is_one_edge: bool) -> Self {
        let margins = Some(Margins { rows: rows.start, columns: columns.start, scale: 1.0 });
        Self { n_rows: rows.len(), n_columns: columns.len(), margins, is_one_edge }
    }

    pub(crate) fn without_margins(len: usize, is_one_edge: bool) -> Self {
        Self { n_rows: 1, n_columns: len, margins: None, is_one_edge }
    }

    pub(crate) fn len(&self) -> usize {
        self.n_rows * self.n_columns
    }
}

impl ParameterLayout {
    pub(crate) fn new(n_unary: usize, mut tables: Vec<Table>) -> Self {
        tables.retain(|table| table.len() > 0);
        Self { len: n_unary + tables.iter().map(Table::len).sum::<usize>(), n_unary, tables }
    }

    /// Whether there are so many parameters that a step can single out each particle.
    pub(crate) fn is_large(&self) -> bool {
        self.len >= 1 << 16
    }

    pub(crate) fn check(&self, parameters: &[f64]) -> Result<()> {
        let (given, len) = (parameters.len(), self.len);
        ensure!(given == len, "the model has {len} parameters, but {given} were given");
        match parameters.iter().position(|&value| !is_usable(value)) {
            Some(index) => Err(invalid!(
                "parameter {index} is {:e}; parameters must be finite and within ±1e15",
                parameters[index]
            )),
            None => Ok(()),
        }
    }
}

/// Whether sums of such a parameter stay finite in the kernels' single precision.
#[inline(always)]
pub(crate) fn is_usable(parameter: f64) -> bool {
    parameter.abs() <= 1e15
}

pub(crate) fn check_levels(count: usize, what: impl std::fmt::Display) -> Result<()> {
    ensure!(
        (1..=MAX_LEVELS).contains(&count),
        "{what} has {count} levels; it needs from 1 to {MAX_LEVELS}. Merge rare levels or bin it"
    );
    Ok(())
}

impl Layout {
    /// A fully visible model. Its first `n_unary` parameters are exempt from penalties.
    pub fn new(levels: Vec<usize>, n_unary: usize, n_parameters: usize) -> Result<Self> {
        check_parameters(n_parameters as f64)?;
        ensure!(n_unary <= n_parameters, "n_unary exceeds the number of parameters");
        let mut layout = Self::of_variables(levels)?;
        let couplings = Table::without_margins(n_parameters - n_unary, false);
        layout.parameters = ParameterLayout::new(n_unary, vec![couplings]);
        layout.sweep_cost = layout.n_units() as f64 * n_parameters as f64;
        Ok(layout)
    }

    /// A layout that has no parameters yet.
    pub(crate) fn of_variables(levels: Vec<usize>) -> Result<Self> {
        ensure!(!levels.is_empty(), "a model needs at least one visible variable");
        check_variables(levels.len() as f64)?;
        let mut unit_starts = vec![0];
        for (variable, &count) in levels.iter().enumerate() {
            check_levels(count, format_args!("variable {variable}"))?;
            unit_starts.push(unit_starts[variable] + count - 1);
        }
        Ok(Self {
            binary: levels.iter().all(|&count| count == 2),
            levels,
            unit_starts,
            n_hidden: 0,
            hidden_levels: 2,
            fixed: None,
            has_zeros: false,
            sweep_cost: 0.0,
            parameters: ParameterLayout::new(0, Vec::new()),
        })
    }

    pub(crate) fn of_binary_variables(count: usize) -> Result<Self> {
        check_variables(count as f64)?;
        Self::of_variables(vec![2; count])
    }

    /// The number of levels of each visible variable.
    #[inline(always)]
    pub fn levels(&self) -> &[usize] {
        &self.levels
    }

    /// The number of visible variables, which is the length of a row.
    #[inline(always)]
    pub fn n_visible(&self) -> usize {
        self.levels.len()
    }

    /// The number of hidden variables.
    pub fn n_hidden(&self) -> usize {
        self.n_hidden
    }

    /// The number of levels of each hidden variable.
    pub fn hidden_levels(&self) -> usize {
        self.hidden_levels
    }

    /// The length of the parameter vector.
    pub fn n_parameters(&self) -> usize {
        self.parameters.len
    }

    /// The number of levels of a visible variable, or of a hidden one numbered after them.
    pub(crate) fn levels_of(&self, variable: usize) -> usize {
        self.levels.get(variable).copied().unwrap_or(self.hidden_levels)
    }

    /// Where a variable lies in a vector with an entry for every unit.
    #[inline(always)]
    pub(crate) fn units_of(&self, variable: usize) -> Range<usize> {
        self.unit_starts[variable]..self.unit_starts[variable + 1]
    }

    /// Where a variable lies in a vector with an entry for every level.
    #[inline(always)]
    pub(crate) fn cells_of(&self, variable: usize) -> Range<usize> {
        self.unit_starts[variable] + variable..self.unit_starts[variable + 1] + variable + 1
    }

    #[inline(always)]
    pub(crate) fn n_units(&self) -> usize {
        self.unit_starts[self.levels.len()]
    }

    pub(crate) fn n_cells(&self) -> usize {
        self.n_units() + self.n_visible()
    }

    /// Lanes that hold one level of all hidden variables. A row's fields go level by level.
    #[inline(always)]
    pub(crate) fn hidden_chunks(&self) -> usize {
        self.n_hidden.div_ceil(LANES)
    }

    /// Floats in one row's fields.
    pub(crate) fn field_width(&self) -> usize {
        (self.hidden_levels - 1) * self.hidden_chunks() * LANES
    }

    /// Adds `weight` to the count of each level that a row shows.
    pub(crate) fn count(&self, row: &[u8], weight: f64, counts: &mut [f64]) {
        if self.binary {
            return vectorised!(|_| {
                for ([off, on], &level) in counts.as_chunks_mut().0.iter_mut().zip(row) {
                    *off += if level == 0 { weight } else { 0.0 };
                    *on += if level == 1 { weight } else { 0.0 };
                }
            });
        }
        for (variable, &level) in row.iter().enumerate().filter(|it| *it.1 != MISSING) {
            counts[self.cells_of(variable).start + usize::from(level)] += weight;
        }
    }

    /// Checks the shape and the levels of `rows`, and counts them.
    pub(crate) fn check_rows(&self, rows: &[u8], allow_gaps: bool) -> Result<usize> {
        let width = self.n_visible();
        ensure!(
            rows.len().is_multiple_of(width),
            "{} cells do not make whole rows of {width} variables",
            rows.len()
        );
        let plainly_fine = self.binary && rows.iter().fold(0, |seen, level| seen | level) < 2;
        for (index, row) in rows.chunks_exact(width).enumerate().take_while(|_| !plainly_fine) {
            for (variable, (&level, &count)) in row.iter().zip(&self.levels).enumerate() {
                ensure!(
                    level != MISSING || allow_gaps,
                    "row {index} lacks variable {variable}; this call needs complete rows"
                );
                ensure!(
                    level == MISSING || usize::from(level) < count,
                    "row {index} has level {level} for variable {variable}, which has {count} levels"
                );
            }
        }
        Ok(rows.len() / width)
    }
}
