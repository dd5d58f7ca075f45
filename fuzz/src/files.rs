//! A model's folder and a text, as one input.
//!
//! The text comes first. Each file follows [`SEPARATOR`], with its name on its first line, and the
//! first file is the one to load.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use omnitok::{CATALOG, LoadOptions, Tokenizer};

use crate::seeds;

pub const SEPARATOR: &str = "\n==> ";

/// Whether an input may write a file of this name. With no other can it reach outside the folder.
fn is_allowed(name: &str) -> bool {
    ["model", "tokenizer.json"].contains(&name)
        || CATALOG.files.companions.iter().any(|known| known == name)
}

pub fn pack(text: &str, files: &[(&str, &[u8])]) -> Vec<u8> {
    let files = files.iter().map(|(name, bytes)| [name.as_bytes(), b"\n", bytes].concat());
    bstr::join(SEPARATOR, [text.into()].into_iter().chain(files))
}

pub struct Folder<'a> {
    pub text: &'a [u8],
    /// The file to load.
    pub path: PathBuf,
    options: LoadOptions,
}

impl<'a> Folder<'a> {
    /// Writes the files in the place of the last input's, and empties the compiled cache.
    pub fn unpack(input: &'a [u8]) -> Option<Self> {
        let folder = scratch("model");
        for old in [&folder, &scratch("compiled")] {
            let _ = fs::remove_dir_all(old);
        }
        fs::create_dir_all(&folder).unwrap();
        let mut sections = input.split_str(SEPARATOR);
        let (text, mut path) = (sections.next()?, None);
        let mut options = LoadOptions::default();
        options.fetch.is_path = true;
        for (name, bytes) in sections.filter_map(|section| section.split_once_str("\n")) {
            match name.to_str().ok()? {
                "pattern" => options.overrides.pattern = Some(bytes.to_str_lossy().into()),
                "special_tokens" => {
                    options.overrides.special_tokens = serde_json::from_slice(bytes).ok()
                }
                name if !is_allowed(name) => return None,
                name => {
                    let mut file = File::create(folder.join(name)).unwrap();
                    file.write_all(&seeds::expand(bytes)).unwrap();
                    // Loading waits a moment for a file that is brand new.
                    file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
                    path.get_or_insert(folder.join(name));
                }
            }
        }
        Some(Self { text, path: path?, options })
    }

    pub fn load(&self) -> omnitok::Result<Tokenizer> {
        omnitok::from_pretrained(self.path.to_str().unwrap(), &self.options)
    }
}

/// A folder in omnitok's cache, which the caller has to point at a disposable place.
pub fn scratch(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("OMNITOK_CACHE_DIR").expect("set OMNITOK_CACHE_DIR")).join(name)
}
