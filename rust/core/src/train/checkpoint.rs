//! Saving a run so that it can go on, bit for bit, after a kill.

use std::path::Path;
use std::time::Instant;

use super::{Settings, Trainer};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::io::container::Container;
use crate::learn::State;

const KIND: &str = "checkpoint";

impl Trainer {
    /// The settings that must not change. The time budget may: it is partly spent.
    fn fixed_settings(&self) -> Result<String> {
        let settings =
            Settings { max_time: self.settings.max_time.map(|_| 0.0), ..self.settings.clone() };
        serde_json::to_string(&settings)
            .map_err(|error| invalid!("cannot write the settings: {error}"))
    }

    /// Writes parameters, particles, optimiser and history. The file is replaced atomically.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.seconds();
        let mut container = Container::new(KIND);
        container.set_text("settings", self.fixed_settings()?);
        container.set_text("data", format!("{:016x}", self.problem.fingerprint().0));
        container.set_text("start", format!("{:016x}", self.start.0));
        let parts = self.problem.save()?;
        container.set_bytes("run", vec![], self.run.save()?);
        container.set_bytes(
            "part_lengths",
            vec![],
            parts.iter().map(Vec::len).collect::<Vec<_>>().save()?,
        );
        container.set_bytes("parts", vec![], parts.concat());
        container.write(path.as_ref())
    }

    /// Goes on from a checkpoint of a run with the same model, data and settings.
    pub fn resume(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (container, name) = (Container::read(path.as_ref(), KIND)?, path.as_ref().display());
        const CURE: &str = "Delete it or choose another path to start afresh";
        ensure!(
            container.text("data")? == format!("{:016x}", self.problem.fingerprint().0),
            "the checkpoint {name} was made with other data or another model. {CURE}"
        );
        let (then, now) = (container.text("settings")?, self.fixed_settings()?);
        let stored: Option<Settings> = serde_json::from_str(then).ok();
        ensure!(
            stored.is_some() && stored == serde_json::from_str(&now).ok(),
            "the checkpoint {name} was made with other settings: {then}, not {now}. {CURE}"
        );
        ensure!(
            container.text("start")? == format!("{:016x}", self.start.0),
            "the checkpoint {name} was made with other settings: it began at other parameters. {CURE}"
        );
        let (mut lengths, mut rest) = (Vec::<usize>::new(), container.bytes("parts")?.1);
        lengths.restore(container.bytes("part_lengths")?.1)?;
        let parts: Option<Vec<&[u8]>> =
            lengths.into_iter().map(|len| rest.split_off(..len)).collect();
        self.problem
            .restore(&parts.ok_or_else(|| invalid!("the checkpoint {name} is damaged"))?)?;
        self.run.restore(container.bytes("run")?.1)?;
        self.clock = Instant::now();
        Ok(())
    }
}
