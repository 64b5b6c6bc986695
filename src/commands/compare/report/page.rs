//! The report as one HTML page that needs no network.

use lastword_core::error::{Code, Error, Result};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};

use super::BenchmarkReport;
use super::numbers::count;

impl BenchmarkReport {
    pub fn page(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("grouped", count);
        let context = context! {
            report => Serde(self),
            sections => Serde(self.sections()),
            charts => Serde(self.charts()?.map(|(_, svg)| svg)),
            narrow_charts => Serde(self.narrow_charts()?.map(|(_, svg)| svg)),
            flags => self.settings.flags(),
        };
        // The template's `.html` extension turns escaping on.
        environment
            .render_named_str("page.html", include_str!("page.html"), context)
            .map_err(|error| Error::new(Code::Internal, format!("cannot make the page: {error}")).caused_by(error))
    }
}
