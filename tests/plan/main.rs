//! Black-box tests of `lastword plan`, with real processes. Only `loads`, `nightly` and `pictures` need servers.

mod changed;
mod entries;
mod failure;
mod grids;
mod kills;
mod lineage;
mod loads;
mod mistakes;
mod nightly;
mod order;
mod pictures;
mod pools;
mod resume;
mod scan;
mod selectors;
mod site;
mod surprises;
mod variables;
mod waits;
mod workers;
