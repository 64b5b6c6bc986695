//! What a release must do before it is published: `make test-release`.
//!
//! It takes over from release 0.1.0, which these tests build from its commit, and it runs wherever it is installed from.

mod installed;
mod old_manual;
mod old_plans;
mod old_tables;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use testkit::*;

/// A build from cold takes far longer than a test may otherwise wait.
const BUILD_TIME: Duration = Duration::from_secs(3600);

/// The files of release 0.1.0, with its programs in `bin`.
static OLD_RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let tools = Program::at(&root().join("scripts/tools"), &root()).patience(BUILD_TIME);
    tools.args(&["lastword-0.1.0"]).run().ok().stdout.trim_end().into()
});

fn use_old_release(sandbox: &Sandbox) {
    sandbox.use_programs_in(&OLD_RELEASE.join("bin"));
    sandbox.lastword(&["--version"]).ok().prints(&["0.1.0"]);
}
