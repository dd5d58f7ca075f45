//! Takes OpenAI's ranks from the tiktoken-rs crate, checks them against the catalog's hashes
//! and compiles them, so that the library starts with its tables ready.

use std::error::Error;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use omnitok_model::Model;
use sha2::{Digest, Sha256};
use tiktoken_rs::CoreBPE;

const CATALOG: &str = "../../python/omnitok/catalog.toml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={CATALOG}");
    let catalog: toml::Table = toml::from_str(&std::fs::read_to_string(CATALOG)?)?;
    let out_dir = std::env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?;
    let vocabularies = [
        ("o200k_base", tiktoken_rs::o200k_base()?, 199_998),
        ("cl100k_base", tiktoken_rs::cl100k_base()?, 100_256),
        ("p50k_base", tiktoken_rs::p50k_base()?, 50_281),
        ("r50k_base", tiktoken_rs::r50k_base()?, 50_256),
    ];
    for (name, bpe, id_count) in vocabularies {
        let tokens = tokens(&bpe, id_count)?;
        if catalog["ranks"][name].as_str() != Some(&rank_file_hash(&tokens)) {
            return Err(
                format!("tiktoken-rs has other ranks for {name} than OpenAI published").into()
            );
        }
        std::fs::write(Path::new(&out_dir).join(name), Model::from_ranks(tokens).compile()?)?;
    }
    Ok(())
}

/// tiktoken-rs keeps its maps private, so decode each id. A special token leaves a gap.
fn tokens(bpe: &CoreBPE, id_count: u32) -> Result<Vec<Vec<u8>>, Box<dyn Error>> {
    let special = bpe.special_tokens();
    let token = |id| {
        let bytes = bpe.decode_bytes(&[id])?;
        let is_special = str::from_utf8(&bytes).is_ok_and(|text| special.contains(text));
        Ok(if is_special { Vec::new() } else { bytes })
    };
    (0..id_count).map(token).collect()
}

fn rank_file_hash(tokens: &[Vec<u8>]) -> String {
    let mut hasher = Sha256::new();
    for (rank, token) in tokens.iter().enumerate().filter(|(_, token)| !token.is_empty()) {
        hasher.update(format!("{} {rank}\n", BASE64_STANDARD.encode(token)));
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
