//! A file's text as an editor shows it: with no BOM, and with LF for CRLF.
//!
//! The shell command reads its inputs in Python instead, in `cli/decoding.py`, since it takes
//! pipes and any of Python's encodings. `tests/plugin/test_files.py` holds the two together.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// This much of a file decides whether it is binary.
const HEAD_BYTES: u64 = 1 << 20;

/// The text of a file.
pub struct FileText {
    /// Bytes that its encoding does not have are U+FFFD.
    pub text: String,
    /// It is not UTF-8 and has no BOM, so its encoding is a guess.
    pub is_guessed: bool,
}

/// Reads a regular file of at most `max_bytes`. A binary file of any size gives `None`.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<Option<FileText>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        // To open a pipe is to wait for its writer.
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut file = File::open(path)?;
    let mut bytes = Vec::with_capacity(metadata.len().min(HEAD_BYTES) as usize + 1);
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if is_binary(&bytes) {
        return Ok(None);
    }
    if metadata.len() > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes >> 20)));
    }
    file.take(max_bytes).read_to_end(&mut bytes)?;
    let (text, is_guessed) = match decode_by_bom(&bytes) {
        Some(text) => (text, false),
        None => match String::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(error) => (decode_by_guess(error.as_bytes()), true),
        },
    };
    let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text };
    Ok(Some(FileText { text, is_guessed }))
}

/// Text has no NUL. What is not UTF-8 is also binary, as it is for chardet, if it is a PDF or more
/// than one byte in 100 is a control code.
fn is_binary(head: &[u8]) -> bool {
    if let Some(text) = decode_by_bom(head) {
        return text.contains('\0');
    }
    let is_utf8 = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    let controls = head.iter().filter(|byte| matches!(byte, ..0x09 | 0x0E..0x20));
    head.contains(&0)
        || !is_utf8 && (head.starts_with(b"%PDF-") || controls.count() * 100 > head.len())
}

fn decode_by_bom(bytes: &[u8]) -> Option<String> {
    // encoding_rs has no UTF-32.
    let (from_bytes, rest): (fn([u8; 4]) -> u32, _) = match bytes {
        [0xFF, 0xFE, 0, 0, rest @ ..] => (u32::from_le_bytes, rest),
        [0, 0, 0xFE, 0xFF, rest @ ..] => (u32::from_be_bytes, rest),
        _ => return Encoding::for_bom(bytes).map(|_| UTF_8.decode(bytes).0.into_owned()),
    };
    let chars = rest.as_chunks().0.iter().map(|&unit| char::from_u32(from_bytes(unit)));
    Some(chars.map(|found| found.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

fn decode_by_guess(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(HEAD_BYTES as usize)], false);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0.into_owned()
}
