//! Black-box tests of `lastword plan`, with real processes. Only `counts`, `loads`, `nightly` and `pictures` need servers.

mod changed;
mod counts;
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
mod pruning;
mod resume;
mod scan;
mod selectors;
mod site;
mod surprises;
mod variables;
mod waits;
mod workers;
