//! The options that say where settings come from.

use std::path::PathBuf;

use baryon_config::{Logging, Sources, Warning};
use baryon_telemetry::log::{self, Style};

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// An INI file to read. May be repeated: later files override earlier ones
    #[arg(long, value_name = "FILE")]
    config_file: Vec<PathBuf>,
    /// A directory whose *.conf files are read after those
    #[arg(long, value_name = "DIRECTORY")]
    config_dir: Vec<PathBuf>,
}

impl ConfigArgs {
    pub fn sources(&self) -> Sources {
        Sources { files: self.config_file.clone(), dirs: self.config_dir.clone() }
    }

    /// Reads the settings with `load`, and logs its warnings.
    pub fn load<T>(
        &self,
        load: impl FnOnce(&Sources) -> baryon_config::Result<(T, Vec<Warning>)>,
    ) -> anyhow::Result<T> {
        let (settings, warnings) = load(&self.sources())?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(settings)
    }

    /// As [`Self::load`], for a command whose settings say how it logs.
    pub fn load_and_start_logging<T>(
        &self,
        load: impl FnOnce(&Sources) -> baryon_config::Result<(T, Vec<Warning>)>,
        logging: impl FnOnce(&T) -> &Logging,
    ) -> anyhow::Result<T> {
        self.load(|sources| {
            load(sources).inspect(|(settings, _)| {
                let Logging { debug, use_json } = *logging(settings);
                log::start(Style { debug, json: use_json });
            })
        })
    }
}
