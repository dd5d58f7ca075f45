//! Whatever happens to an entry of the compiled cache, a load gives the same ids.
//!
//! An input is a model's number, and then changes to its entry: a kind, a place and a value each.

use std::fs;
use std::sync::LazyLock;

use omnitok::Options;
use omnitok_model::{Bpe, Model};

use crate::files::{Folder, scratch};
use crate::seeds;

static MODELS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(seeds::models);

static TABLES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let tokens = ["a", "b", "ab"].map(Vec::from).to_vec();
    Model::from_ranks(tokens).compile().unwrap().as_ref().to_vec()
});

pub fn seeds() -> Vec<Vec<u8>> {
    // The first few are all ours. Models that `tokenizers` runs have no entry.
    (0..8).map(|model| vec![model, model, 8 * model, 0, model % 2, 0xFF]).collect()
}

pub fn check(input: &[u8]) -> bool {
    let Some((&model, changes)) = input.split_first() else { return false };
    let folder = Folder::unpack(&MODELS[usize::from(model) % MODELS.len()]).unwrap();
    let encode = || folder.load().unwrap().encode(folder.text.into(), Options::default()).unwrap();
    let expected = encode();
    let Ok(entries) = scratch("compiled").read_dir() else { return false };
    for path in entries.map(|entry| entry.unwrap().path()) {
        let entry = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        fs::write(&path, damaged(entry, changes)).unwrap();
    }
    assert_eq!(encode(), expected);

    // The checksum keeps damage from the reader of the tables' layout, so that gets it directly.
    let _ = Bpe::new(damaged(TABLES.clone(), changes));
    true
}

fn damaged(mut bytes: Vec<u8>, changes: &[u8]) -> Vec<u8> {
    for &[kind, low, middle, high, value] in changes.as_chunks().0 {
        let at = u32::from_le_bytes([low, middle, high, 0]) as usize % (bytes.len() + 1);
        let until = |len: usize| at..bytes.len().min(at + len);
        match kind % 5 {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, value),
            2 => drop(bytes.drain(until(value.into()))),
            3 => drop(bytes.splice(until(1), [value])),
            _ => drop(bytes.splice(until(8), [value; 8])),
        }
    }
    bytes
}
