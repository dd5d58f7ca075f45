//! Fuzz targets. Each checks one input, and panics if omnitok got it wrong.
//!
//! libFuzzer drives them for as long as `fuzz/run` is told to. `cargo test` gives each its seeds
//! and a few seeded mutations of those.

mod cache;
mod document;
mod files;
mod model;
mod mutate;
mod request;
mod seeds;
mod split;

pub use mutate::{MutateBytes, mutate};

/// Something to fuzz.
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Inputs to start from, all of which reach the checks.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Checks an input, and says whether it got as far as comparing results.
    pub check: fn(&[u8]) -> bool,
}

/// Every target.
pub const TARGETS: [Target; 8] = [
    Target { name: "ranks", seeds: seeds::ranks, check: model::check },
    Target { name: "json", seeds: seeds::json, check: model::check },
    Target { name: "sentencepiece", seeds: seeds::sentencepiece, check: model::check },
    Target { name: "gguf", seeds: seeds::gguf, check: model::check },
    Target { name: "cache", seeds: cache::seeds, check: cache::check },
    Target { name: "split", seeds: split::seeds, check: split::check },
    Target { name: "document", seeds: document::seeds, check: document::check },
    Target { name: "request", seeds: request::seeds, check: request::check },
];

/// The target that `OMNITOK_FUZZ_TARGET` names.
pub fn chosen() -> &'static Target {
    let name = std::env::var("OMNITOK_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("name one of the targets {:?}", TARGETS.map(|it| it.name)))
}
