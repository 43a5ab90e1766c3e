//! The UAI competition's text format for factor graphs and evidence.

use std::fmt::Write;
use std::str::FromStr;

use crate::Result;
use crate::error::{ensure, invalid};
use crate::model::{Distribution, Factor, Form, Layout, Structure};

/// The words of a text, without comment lines, with the number of their line.
struct Tokens<'a> {
    words: Box<dyn Iterator<Item = (usize, &'a str)> + 'a>,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let words = lines.flat_map(|(line, number)| {
            let is_comment = line.split_whitespace().next() == Some("c");
            let content = if is_comment { "" } else { line.split('#').next().unwrap_or_default() };
            content.split_whitespace().map(move |word| (number, word))
        });
        Self { words: Box::new(words) }
    }

    fn next<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let (line, word) = self
            .words
            .next()
            .ok_or_else(|| invalid!("the UAI text ends where {what} should be; it is truncated"))?;
        word.parse().map_err(|_| {
            invalid!("line {line} of the UAI text has {word:.40} where {what} should be")
        })
    }

    /// Grows as it reads, so a false count cannot make it allocate.
    fn list<T: FromStr>(&mut self, what: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.next::<usize>("a count")? {
            items.push(self.next(what)?);
        }
        Ok(items)
    }
}

/// A model read from UAI text. Every variable gets one table of its own, in the order of the
/// variables, into which the file's factors on that variable alone are multiplied.
#[derive(Clone, Debug)]
pub struct Uai {
    levels: Vec<usize>,
    factors: Vec<Factor>,
    /// −∞ for a potential of zero.
    log_potentials: Vec<f64>,
}

impl Uai {
    /// Reads a `MARKOV` or a `BAYES` model.
    pub fn parse(text: &str) -> Result<Self> {
        let mut tokens = Tokens::new(text);
        let kind: String = tokens.next("MARKOV or BAYES")?;
        ensure!(
            ["MARKOV", "BAYES"].contains(&&kind.to_uppercase()[..]),
            "a UAI model starts with MARKOV or BAYES, not {kind:.40}"
        );
        let levels: Vec<usize> = tokens.list("a number of levels")?;
        let layout = Layout::of_variables(levels.clone())?;
        let mut scopes: Vec<Vec<usize>> = Vec::new();
        for _ in 0..tokens.next::<usize>("the number of factors")? {
            scopes.push(tokens.list("a variable")?);
        }
        let mut factors: Vec<Factor> =
            (0..levels.len()).map(|it| Factor { scope: vec![it], table: it }).collect();
        let mut log_potentials = vec![0.0; layout.n_cells()];
        for (index, scope) in scopes.into_iter().enumerate() {
            ensure!(
                scope.iter().all(|&it| it < levels.len()),
                "factor {index} names a variable past the last, {}",
                levels.len() - 1
            );
            let (values, size): (Vec<f64>, f64) =
                (tokens.list("a potential")?, scope.iter().map(|&it| levels[it] as f64).product());
            ensure!(
                values.len() as f64 == size,
                "factor {index} has {} values, but its variables need {size}",
                values.len()
            );
            ensure!(
                values.iter().all(|value| *value >= 0.0 && value.is_finite()),
                "factor {index} has a negative or infinite value; UAI tables hold potentials, not logarithms"
            );
            let logarithms = values.iter().map(|value| value.ln());
            if scope.len() > 1 {
                log_potentials.extend(logarithms);
                factors.push(Factor { scope, table: factors.len() });
            } else {
                // A constant factor joins the first variable.
                let own = &mut log_potentials[layout.cells_of(scope.first().copied().unwrap_or(0))];
                own.iter_mut().zip(logarithms.cycle()).for_each(|(own, value)| *own += value);
            }
        }
        if let Some((line, word)) = tokens.words.next() {
            return Err(invalid!(
                "line {line} of the UAI text has {word:.40} after the last table"
            ));
        }
        Ok(Self { levels, factors, log_potentials })
    }

    /// Reads pairs of a variable and its level, with or without a leading count of one sample.
    pub fn parse_evidence(text: &str) -> Result<Vec<(usize, usize)>> {
        let number = |(line, word): (usize, &str)| {
            word.parse().map_err(|_| {
                invalid!(
                    "line {line} of the evidence has {word:.40} where a whole number should be"
                )
            })
        };
        let numbers: Vec<usize> = Tokens::new(text).words.map(number).collect::<Result<_>>()?;
        let fits = |count: usize, pairs: &[usize]| {
            pairs.len().is_multiple_of(2) && pairs.len() / 2 == count
        };
        let pairs = match numbers[..] {
            [] => &[],
            [count, ref pairs @ ..] if fits(count, pairs) => pairs,
            [1, count, ref pairs @ ..] if fits(count, pairs) => pairs,
            _ => {
                return Err(invalid!(
                    "UAI evidence is a count and then that many pairs of variable and level, for one sample"
                ));
            }
        };
        Ok(pairs.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
    }

    /// Gives every other level of these variables a potential of zero.
    pub fn observe(&mut self, evidence: &[(usize, usize)]) -> Result<()> {
        let layout = Layout::of_variables(self.levels.clone())?;
        for &(variable, level) in evidence {
            ensure!(
                self.levels.get(variable).is_some_and(|&count| level < count),
                "the evidence sets variable {variable} to level {level}, which the model does not have"
            );
            let own = &mut self.log_potentials[layout.cells_of(variable)];
            ensure!(
                own[level].is_finite(),
                "the evidence is impossible: level {level} of variable {variable} has a potential of zero"
            );
            own.iter_mut()
                .enumerate()
                .filter(|it| it.0 != level)
                .for_each(|(_, other)| *other = f64::NEG_INFINITY);
        }
        Ok(())
    }

    /// The model's structure, zeros included.
    pub fn structure(&self) -> Structure {
        let forbidden =
            (0..self.log_potentials.len()).filter(|&at| self.log_potentials[at].is_infinite());
        Structure::Mrf {
            levels: self.levels.clone(),
            factors: self.factors.clone(),
            forbidden: forbidden.collect(),
        }
    }

    /// The model with its parameters.
    pub fn distribution(&self) -> Result<Distribution> {
        let parameters =
            self.log_potentials.iter().map(|&value| if value.is_finite() { value } else { 0.0 });
        Distribution::new(self.structure().build()?, parameters.collect())
    }
}

/// A model that is a product of tables as UAI text. Hidden variables follow the visible ones.
pub fn write_uai(distribution: &Distribution) -> Result<String> {
    let Form::Factors(factors) = distribution.model().form() else {
        return Err(invalid!("only a model that is a product of tables can be written as UAI"));
    };
    let (layout, parameters) = (distribution.layout(), distribution.parameters());
    let (mut scopes, mut tables, mut count, mut in_range) = (String::new(), String::new(), 0, true);
    let words = |numbers: &mut dyn Iterator<Item = usize>| {
        numbers.map(|it| it.to_string()).collect::<Vec<_>>().join(" ")
    };
    factors.for_each_factor(&mut |scope, entries| {
        let size: usize = scope.iter().map(|&variable| layout.levels_of(variable)).product();
        // Writing to a string cannot fail.
        let _ = writeln!(scopes, "{} {}", scope.len(), words(&mut scope.iter().copied()));
        let _ = write!(tables, "\n{size}\n");
        for (parameter, coefficient) in (0..size).map(|entry| entries.source(entry, scope.len())) {
            let value = if factors.is_forbidden(parameter) {
                0.0
            } else {
                (coefficient * parameters[parameter]).exp()
            };
            in_range &= value.is_normal() || factors.is_forbidden(parameter);
            let _ = write!(tables, " {value:e}");
        }
        tables.push('\n');
        count += 1;
    });
    ensure!(
        in_range,
        "a parameter lies beyond ±700, so its potential cannot be written as a number"
    );
    let n_variables = layout.n_visible() + layout.n_hidden();
    let levels = words(&mut (0..n_variables).map(|variable| layout.levels_of(variable)));
    Ok(format!("MARKOV\n{n_variables}\n{levels}\n{count}\n{scopes}{tables}"))
}
