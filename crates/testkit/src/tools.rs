//! The outside tools that write the tests' files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::{Program, root};

/// The path that `scripts/tools NAME` prints. The first use installs the tool.
pub fn tool(name: &str) -> PathBuf {
    let tools = Program::at(&root().join("scripts/tools"), &root()).patience(Duration::from_secs(600));
    tools.args(&[name]).run().ok().stdout.trim_end().into()
}

/// The Python that has pyarrow, fastavro, pandas, moto and sqlglot, to run in `folder`.
pub fn python(folder: &Path) -> Program {
    static INTERPRETER: LazyLock<PathBuf> = LazyLock::new(|| tool("python"));
    Program::at(&INTERPRETER, folder).env("AWS_EC2_METADATA_DISABLED", "true")
}

/// A script of `tests/python/`.
pub fn python_script(name: &str, folder: &Path) -> Program {
    python(folder).args(&[root().join("tests/python").join(name).to_str().unwrap()])
}
