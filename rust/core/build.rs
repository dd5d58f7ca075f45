//! Hashes the code that decides what the compiled cache holds, so that no build ever reads an
//! entry that another one wrote differently.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

const SOURCES: [&str; 11] = [
    "src/cache",
    "src/engine",
    "src/formats",
    "src/load",
    "src/spec",
    "../catalog/catalog.toml",
    "../catalog/gguf.toml",
    "../catalog/src",
    "../model/src",
    "../split/src",
    "../../Cargo.lock",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for source in SOURCES {
        hash(Path::new(source), &mut hasher)?;
    }
    println!("cargo::rustc-env=OMNITOK_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        // Not the folders, whose times are new in every copy. A new file comes with a `mod` line.
        println!("cargo::rerun-if-changed={}", path.display());
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut entries: Vec<PathBuf> =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, hasher))
}
