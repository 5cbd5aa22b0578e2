//! The command line.

mod karmada;

use std::{num::NonZeroU16, path::PathBuf, time::Duration};

use clap::{ArgGroup, Args, Parser, Subcommand, value_parser};
use hubside_core::{
    admin::AdminArgs,
    cli::{Output, Shell, duration, positive_duration},
    client::Program,
    logging::LogArgs,
    server::ListenAddress,
};

pub(crate) use self::karmada::{
    DiffArgs, KarmadaArgs, ReinterpretArgs, SurveyArgs, UnregisterArgs, WebhookArgs, WebhookConfigArgs,
};
use crate::api::fix::{Choice, Fixes};

pub(crate) const PROGRAM: Program =
    Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Answers Karmada's resource interpreter webhook, natively and from Lua
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve the webhook
    Serve(Box<ServeArgs>),
    /// Print each answer that is better than Karmada's, with its kind, operation and symptom
    Fixes(FixesArgs),
    /// Compare what a live Karmada has recorded with what the webhook would answer. Writes nothing
    Diff(DiffArgs),
    /// Make Karmada ask again for the objects that `diff` lists. Writes to their bindings and Works only
    Reinterpret(ReinterpretArgs),
    /// Remove the registration from Karmada, and the conditions that only the webhook keeps current
    Unregister(UnregisterArgs),
    /// Run customizations on their test data, laid out as Karmada's bundled ones are
    Test(TestArgs),
    /// Try customizations and native handlers on files
    Interpret(InterpretArgs),
    /// Print each kind and operation that has an answer, and whether Lua or native code gives it
    Kinds(KindsArgs),
    /// Print the configuration that registers the webhook with Karmada
    WebhookConfig(WebhookConfigArgs),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[derive(Args)]
#[command(group = ArgGroup::new("endpoint").args(["url", "service"]).requires("kubeconfig"))]
#[command(group = ArgGroup::new("registers").arg("kubeconfig").requires_all(["endpoint", "ca_file"]))]
#[command(mut_arg("kubeconfig", |arg| arg.help("Karmada's kubeconfig. With it, the webhook keeps itself registered")))]
pub(crate) struct ServeArgs {
    /// Where to serve the webhook, over HTTPS
    #[arg(long, default_value = ":9443", value_name = "ADDRESS")]
    pub(crate) webhook_listen: ListenAddress,

    #[command(flatten)]
    pub(crate) admin: AdminArgs,

    /// The serving certificate as PEM, followed by any intermediates
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert_file: PathBuf,

    /// Its private key as PEM: PKCS#1, PKCS#8 or SEC 1
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_private_key_file: PathBuf,

    /// How often to reread the certificate and the customizations
    #[arg(long, default_value = "10s", value_parser = positive_duration, value_name = "DURATION")]
    pub(crate) reload_interval: Duration,

    /// How long to keep serving after SIGTERM, unready, so that clients can move to another replica
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub(crate) shutdown_delay: Duration,

    /// Threads that serve connections and run native handlers
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256), value_name = "N")]
    pub(crate) threads: u16,

    #[command(flatten)]
    pub(crate) fixes: FixArgs,

    #[command(flatten)]
    pub(crate) lua: LuaArgs,

    #[command(flatten)]
    pub(crate) karmada: KarmadaArgs,

    #[command(flatten)]
    pub(crate) webhook: WebhookArgs,

    /// The PEM certificates that Karmada should trust
    #[arg(long, requires = "kubeconfig", value_name = "FILE")]
    pub(crate) ca_file: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) limits: HttpLimits,

    #[command(flatten)]
    pub(crate) log: LogArgs,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
#[group(skip)]
pub(crate) struct HttpLimits {
    /// The largest request. Four times as much may be in memory at once
    #[arg(long, default_value_t = 16 << 20, value_parser = value_parser!(u32).range(1..=1 << 30), value_name = "N")]
    pub(crate) max_body_bytes: u32,

    /// Open webhook connections. One more is closed at once
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    pub(crate) max_connections: u32,

    /// How long a client may take for the handshake, to start its first request, and for a body
    #[arg(long, default_value = "10s", value_parser = positive_duration, value_name = "DURATION")]
    pub(crate) read_timeout: Duration,

    /// How long a connection stays open after its last request
    #[arg(long, default_value = "2m", value_parser = positive_duration, value_name = "DURATION")]
    pub(crate) idle_timeout: Duration,
}

#[derive(Args)]
pub(crate) struct LuaArgs {
    /// Folder of ResourceInterpreterCustomization files, read again while serving
    #[arg(long, value_name = "DIR")]
    #[expect(clippy::doc_markdown, reason = "this is the text of --help")]
    pub(crate) customizations: Option<PathBuf>,
    /// Scripts that may run at once
    #[arg(long, value_name = "COUNT", default_value = "4")]
    pub(crate) lua_workers: NonZeroU16,
    /// Requests that may wait for a Lua worker
    #[arg(long, value_name = "COUNT", default_value = "256")]
    pub(crate) lua_backlog: u16,
    #[command(flatten)]
    pub(crate) limits: LuaLimits,
}

/// What one call of a script may use.
#[derive(Clone, Copy, Args)]
pub(crate) struct LuaLimits {
    /// Time for one call of a script
    #[arg(long = "lua-timeout", id = "lua_timeout", value_name = "DURATION", default_value = "1s", value_parser = lua_timeout)]
    pub(crate) time: Duration,
    /// Memory for one call of a script, in MiB
    #[arg(long = "lua-memory-mib", id = "lua_memory_mib", value_name = "MIB", default_value = "64")]
    pub(crate) mebibytes: NonZeroU16,
}

/// Karmada waits 30 s at most.
fn lua_timeout(text: &str) -> Result<Duration, String> {
    let time = duration(text)?;
    if time.is_zero() || time > Duration::from_secs(30) {
        return Err("must be above 0 and at most 30s".into());
    }
    Ok(time)
}

#[derive(Args)]
pub(crate) struct FixArgs {
    /// The fixes: all, none, or names from the `fixes` command. all,-NAME leaves one out
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "all",
        allow_hyphen_values = true,
        value_name = "NAME"
    )]
    fixes: Vec<Choice>,
}

impl FixArgs {
    pub(crate) fn get(&self) -> Fixes {
        Fixes::chosen(&self.fixes)
    }
}

#[derive(Args)]
pub(crate) struct FixesArgs {
    /// How to print them
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,
}

#[derive(Args)]
pub(crate) struct TestArgs {
    /// A folder in which, at any depth, customizations have a folder named testdata beside them
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    #[command(flatten)]
    pub(crate) fixes: FixArgs,
    /// How to print the outcome
    #[arg(short, long, value_enum, default_value_t = TestFormat::Text, value_name = "FORMAT")]
    pub(crate) output: TestFormat,
    #[command(flatten)]
    pub(crate) limits: LuaLimits,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum TestFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct InterpretArgs {
    /// Customizations: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "PATH", value_delimiter = ',', required_if_eq("check", "true"))]
    pub(crate) filename: Vec<PathBuf>,
    /// Also read the subfolders of each folder
    #[arg(short = 'R', long)]
    pub(crate) recursive: bool,
    /// CRDs to answer from, labelled or not: a file, a folder, or - for standard input
    #[arg(long, value_name = "PATH", value_delimiter = ',', conflicts_with = "check")]
    pub(crate) crd_file: Vec<PathBuf>,
    /// Compile each script without running it
    #[arg(long)]
    pub(crate) check: bool,
    /// The operation to run, in any letter case
    #[arg(long, value_name = "NAME")]
    pub(crate) operation: Option<String>,
    #[command(flatten)]
    pub(crate) inputs: InputArgs,
    #[command(flatten)]
    pub(crate) fixes: FixArgs,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t = Format::Yaml)]
    pub(crate) output: Format,
    #[command(flatten)]
    pub(crate) limits: LuaLimits,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Yaml,
    Json,
}

#[derive(Args)]
pub(crate) struct InputArgs {
    /// The object as it is on the control plane
    #[arg(long, value_name = "PATH")]
    pub(crate) desired_file: Option<PathBuf>,
    /// The object as it is in a member cluster
    #[arg(long, value_name = "PATH")]
    pub(crate) observed_file: Option<PathBuf>,
    /// The statuses to aggregate: one document with clusterName and status for each member cluster
    #[arg(long, value_name = "PATH")]
    pub(crate) status_file: Option<PathBuf>,
    /// The replica count to revise the object to
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub(crate) desired_replica: i32,
}

impl InputArgs {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.desired_file, &self.observed_file, &self.status_file].into_iter().flatten()
    }
}

#[derive(Args)]
pub(crate) struct KindsArgs {
    #[command(flatten)]
    pub(crate) matrix: MatrixArgs,

    /// How to print it
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,
}

/// What the matrix is made from, besides the registry.
#[derive(Args)]
pub(crate) struct MatrixArgs {
    /// The folder of scripts that `serve` is given
    #[arg(long, value_name = "DIR")]
    pub(crate) customizations: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) fixes: FixArgs,
}
