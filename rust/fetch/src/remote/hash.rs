//! The hashes by which the Hub and other servers identify files, in hexadecimal.

use std::fs::File;
use std::io::{self, Read, Seek};

use sha1::Sha1;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128;

/// The length of a SHA-1, and so of a commit's id.
pub const SHA1_DIGITS: usize = 40;
pub const SHA256_DIGITS: usize = 64;

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether `text` has the form of what [`hash_file`] gives.
pub fn is_file_hash(text: &str) -> bool {
    is_hex(text, SHA1_DIGITS) || is_hex(text, SHA256_DIGITS)
}

/// A file's hash, of the same kind as `like`: git's SHA-1 of a blob, or else SHA-256.
pub fn hash_file(mut file: &File, like: Option<&str>) -> io::Result<String> {
    fn digest<D: Digest>(mut input: impl Read) -> io::Result<String> {
        let (mut hasher, mut buffer) = (D::new(), vec![0; 64 << 10]);
        while let count @ 1.. = input.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
    file.rewind()?;
    if like.is_some_and(|hash| hash.len() == SHA1_DIGITS) {
        digest::<Sha1>(format!("blob {}\0", file.metadata()?.len()).as_bytes().chain(file))
    } else {
        digest::<Sha256>(file)
    }
}

/// A quick hash of any text, fit for a file's name.
pub fn short_hash(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}
