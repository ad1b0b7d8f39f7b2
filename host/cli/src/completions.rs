//! `schemaduct completions`

use clap::CommandFactory;
use clap_complete::Shell;
use schemaduct_sdk::Error;

use crate::{Command, print};

/// Print the script with which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  schemaduct completions bash > ~/.local/share/bash-completion/completions/schemaduct
  schemaduct completions fish > ~/.config/fish/completions/schemaduct.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn execute(self) -> Result<(), Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "schemaduct", &mut script);
        print([String::from_utf8_lossy(&script).trim_end()])
    }
}
