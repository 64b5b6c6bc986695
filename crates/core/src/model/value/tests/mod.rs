mod examples;
mod notations;
mod privacy;
mod properties;

use super::samples::{self, address, encoded, from_json, list, map, set, vector};
