//! `lastword manuals`.

use std::io;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;
use lastword_core::error::{Code, Error, Result};

use super::{CommandOutcome, consumer, loader, output};

/// Where each shell looks, below a folder such as `/usr/local/share`.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

#[derive(clap::Args)]
pub struct ManualsArgs {
    /// The `share` folder to write to, such as ~/.local/share
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl ManualsArgs {
    /// `lastword` is the command line of the program that this subcommand belongs to.
    pub fn run(&self, lastword: clap::Command, json: bool) -> Result<CommandOutcome> {
        let programs = [lastword, loader::Args::command(), consumer::Args::command()];
        let written = programs.into_iter().try_for_each(|it| write(it, &self.out));
        let out = self.out.display();
        written.map_err(|error| {
            Error::new(Code::Arguments, format!("cannot write to {out}: {error}; check --out")).caused_by(error)
        })?;
        if json {
            output::json(&serde_json::json!({ "format": 1, "folder": out.to_string() }))?;
        } else {
            output::line(format_args!("The man pages, and completions for bash, zsh and fish, are in {out}"))?;
        }
        Ok(CommandOutcome::Clean)
    }
}

fn write(mut program: clap::Command, share: &Path) -> io::Result<()> {
    let folder = |name: &str| std::fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    clap_mangen::generate_to(program.clone(), folder("man/man1")?)?;
    let name = program.get_name().to_owned();
    COMPLETIONS
        .into_iter()
        .try_for_each(|(shell, own)| clap_complete::generate_to(shell, &mut program, &name, folder(own)?).map(drop))
}
