//! Logs on standard error, as text or JSON, one line for each event.

mod stderr;

pub(crate) use stderr::FlushOnExit;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{
    field::MakeExt,
    filter::Targets,
    fmt::{self, format},
    prelude::*,
};

use crate::cli::escape;

/// The flags that shape the log.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// The least severe level to log: error, warn, info, debug or trace
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,

    /// How each line is written
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    /// Starts logging, of panics too.
    pub fn init(&self) -> anyhow::Result<()> {
        // We report kube's failures ourselves, and its own lines can hold a whole response.
        let kube = if self.log_level == Level::TRACE { LevelFilter::TRACE } else { LevelFilter::OFF };
        let filter = Targets::new().with_default(self.log_level).with_target("kube_", kube);
        let lines = fmt::layer().with_writer(stderr::start()).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Json => lines.json().flatten_event(true).boxed(),
            Format::Text => lines.fmt_fields(format::debug_fn(write_field).delimited(" ")).boxed(),
        };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(filter))?;
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panicked")));
        Ok(())
    }
}

fn write_field(
    writer: &mut format::Writer<'_>,
    field: &tracing::field::Field,
    value: &dyn std::fmt::Debug,
) -> std::fmt::Result {
    if field.name() != "message" {
        write!(writer, "{field}=")?;
    }
    writer.write_str(&escape(&format!("{value:?}")))
}
