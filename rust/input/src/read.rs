//! The one reader of files. It gives a file's text as an editor shows it, with no BOM and with LF
//! for CRLF, in memory that does not grow with the file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use encoding_rs::Encoding;
use omnitok::{Error, Result, interrupt};

use crate::decode::{self, Decode, SAMPLE_BYTES, Utf8};
use crate::pipe::Pipe;

/// How much is read at a time. The first block decides whether a file is binary.
pub const BLOCK_BYTES: usize = if cfg!(test) { 64 } else { 1 << 20 };

const BINARY: &str = "it is binary (it has NULs or control codes, or is a PDF); convert it to text, \
                      or count it with --encoding or --raw";

/// A file to read.
#[derive(Clone, Debug)]
pub struct Input {
    /// The path, or `-` for standard input.
    pub path: PathBuf,
    /// Whether the user named it. Such a file is read or refused, and never skipped.
    pub is_named: bool,
}

impl Input {
    pub(crate) fn is_standard_input(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}

/// Makes the decoder for an encoding that the user named, given a file's first bytes.
pub type NamedEncoding = Box<dyn Fn(&[u8]) -> Result<Box<dyn Decode>> + Send + Sync>;

/// How to read files.
#[derive(Default)]
pub struct ReadOptions {
    /// The encoding of every file, in place of finding each one's.
    pub encoding: Option<NamedEncoding>,
    /// Keeps a BOM and CRLF, guesses no encoding, and reads a named file even if it is binary.
    pub raw: bool,
    /// Refuses a larger file, and a pipe or a device, which might never end.
    pub max_bytes: Option<u64>,
}

/// An open text file.
pub struct Reader {
    source: Box<dyn Read + Send>,
    /// `None` while the text has been all ASCII, which fits any encoding.
    decoder: Option<Box<dyn Decode>>,
    raw: bool,
    /// The text of the first block, until it is taken.
    first: Option<String>,
    byte_count: u64,
    is_at_end: bool,
    /// The last block ended in a CR, which may be the first half of a CRLF.
    holds_cr: bool,
    has_only_cr: bool,
}

impl Reader {
    /// Opens an input. A binary file gives `None`, or an error if the user named it.
    pub fn open(input: &Input, options: &ReadOptions) -> Result<Option<Self>> {
        if input.is_standard_input() {
            return Self::new(
                Box::new(Pipe::new(io::stdin()).map_err(unreadable)?),
                input,
                options,
            );
        }
        let mut too_large = None;
        if let Some(max_bytes) = options.max_bytes {
            let metadata = fs::metadata(&input.path).map_err(unreadable)?;
            if !metadata.is_file() {
                return Err(Error::Argument("it is not a regular file".into()));
            }
            too_large = (metadata.len() > max_bytes).then_some(max_bytes >> 20);
        }
        let file = File::open(&input.path).map_err(unreadable)?;
        let source: Box<dyn Read + Send> = match file.metadata().map_err(unreadable)?.is_file() {
            true => Box::new(file),
            false => Box::new(Pipe::new(file).map_err(unreadable)?),
        };
        match (Self::new(source, input, options)?, too_large) {
            (Some(_), Some(mib)) => Err(Error::Limit(format!("it is larger than {mib} MiB"))),
            (reader, _) => Ok(reader),
        }
    }

    fn new(
        source: Box<dyn Read + Send>,
        input: &Input,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let mut reader = Self {
            source,
            decoder: None,
            raw: options.raw,
            first: None,
            byte_count: 0,
            is_at_end: false,
            holds_cr: false,
            has_only_cr: false,
        };
        let mut head = Vec::new();
        reader.fill(&mut head, BLOCK_BYTES)?;
        reader.decoder = match &options.encoding {
            Some(new_decoder) => Some(new_decoder(&head)?),
            None if options.raw => Some(Box::new(Utf8::default())),
            None => decode::by_bom(&head),
        };
        let is_refused = |bytes: &[u8]| {
            !(options.raw && input.is_named) && is_binary(bytes, input.is_standard_input())
        };
        let skip = || if input.is_named { Err(Error::Argument(BINARY.into())) } else { Ok(None) };

        // UTF-16 is full of NULs until it is decoded. Other files are spared the slow detector.
        let is_encoding_known =
            options.encoding.is_some() || !reader.raw && reader.decoder.is_some();
        if !is_encoding_known && is_refused(&head) {
            return skip();
        }
        let mut text = reader.decode(head)?;
        if is_encoding_known && is_refused(text.as_bytes()) {
            return skip();
        }
        if !reader.raw {
            if text.starts_with('\u{FEFF}') {
                text.remove(0);
            }
            reader.has_only_cr = !text.contains('\n') && text.trim_end_matches('\r').contains('\r');
        }
        reader.first = Some(text);
        Ok(Some(reader))
    }

    /// Returns the next part of the text, or `None` at the end. Even an empty file has one part.
    pub fn next_part(&mut self) -> Result<Option<String>> {
        let text = match self.first.take() {
            Some(text) => text,
            None if self.is_at_end => return Ok(None),
            None => {
                let mut block = Vec::new();
                self.fill(&mut block, BLOCK_BYTES)?;
                self.decode(block)?
            }
        };
        Ok(Some(if self.raw { text } else { self.without_crlf(text) }))
    }

    /// Returns the rest of the text.
    pub fn read_to_end(&mut self) -> Result<String> {
        let mut text = self.next_part()?.unwrap_or_default();
        while let Some(part) = self.next_part()? {
            text += &part;
        }
        Ok(text)
    }

    /// Whether the file has been read to its end, so that at most one part is left.
    pub(crate) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// How much of the file has been read.
    pub(crate) fn byte_count(&self) -> u64 {
        self.byte_count
    }

    /// Whether the encoding of the text so far is a guess, which makes its count an estimate.
    pub fn is_guessed(&self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.is_guessed)
    }

    /// Returns a warning about the text so far, worded to follow the file's name.
    pub fn warning(&self) -> Option<String> {
        let only_cr =
            self.has_only_cr.then(|| "ends its lines with CR alone, which stays CR".into());
        self.doubt().map(|doubt| doubt.message).or(only_cr)
    }

    fn doubt(&self) -> Option<decode::Doubt> {
        self.decoder.as_ref().filter(|_| !self.raw)?.doubt()
    }

    fn decode(&mut self, mut block: Vec<u8>) -> Result<String> {
        if self.decoder.is_none() && !block.is_ascii() {
            let sample_end = Encoding::ascii_valid_up_to(&block) + SAMPLE_BYTES;
            self.fill(&mut block, sample_end)?;
            self.decoder = Some(decode::by_content(&block));
        }
        match &mut self.decoder {
            Some(decoder) => decoder.decode(block, self.is_at_end),
            None => Ok(String::from_utf8(block).expect("ASCII is UTF-8")),
        }
    }

    fn without_crlf(&mut self, mut text: String) -> String {
        if self.holds_cr {
            text.insert(0, '\r');
        }
        self.holds_cr = !self.is_at_end && text.ends_with('\r');
        text.truncate(text.len() - usize::from(self.holds_cr));
        if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
    }

    /// Reads until the block has this length, so that a pipe gives the same blocks as a file.
    fn fill(&mut self, block: &mut Vec<u8>, length: usize) -> Result<()> {
        while !self.is_at_end && block.len() < length {
            interrupt::check()?;
            let start = block.len();
            block.reserve((length - start).min(64 << 10));
            let outcome = self.source.by_ref().take((length - start) as u64).read_to_end(block);
            self.byte_count += (block.len() - start) as u64;
            match outcome {
                Ok(_) => self.is_at_end = block.len() < length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(unreadable(error)),
            }
        }
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::Argument(crate::cause(&error))
}

/// Whether a file that starts with these bytes is something other than text.
fn is_binary(head: &[u8], is_standard_input: bool) -> bool {
    let count = |is_counted: fn(u8) -> bool| head.iter().filter(|&&byte| is_counted(byte)).count();
    let nul_count = if head.contains(&0) { count(|byte| byte == 0) } else { 0 };
    // A stray NUL does not make a long text binary.
    let has_many_nuls = nul_count > (head.len() / 1000).min(8);
    if head.starts_with(b"%PDF-") || has_many_nuls && !is_standard_input {
        true
    } else if !decode::is_mostly_utf8(head) {
        let control_count = count(|byte| matches!(byte, 0..=0x08 | 0x0E..=0x1A | 0x1C..=0x1F));
        nul_count > 0 || 100 * control_count > head.len()
    } else {
        // NULs may separate names, as from `find -print0`. In UTF-16 they are half of the bytes.
        let is_wide = || head.len() >= 4 && 5 * count(|byte| byte < 0x09) > 2 * head.len();
        has_many_nuls && nul_count < head.len() && is_wide()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The text, and whether its encoding is a guess.
    fn read(bytes: &[u8]) -> Option<(String, bool)> {
        let input = Input { path: "a".into(), is_named: false };
        let source = Box::new(io::Cursor::new(bytes.to_vec()));
        let mut reader = Reader::new(source, &input, &ReadOptions::default()).unwrap()?;
        Some((reader.read_to_end().unwrap(), reader.is_guessed()))
    }

    #[test]
    fn blocks_may_end_anywhere_in_a_character_or_a_crlf() {
        let rng = &mut Rng::with_seed(1);
        for _ in 0..2000 {
            let chars = ['a', '\r', '\n', 'é', '中', '😀', '\u{FEFF}'];
            let text: String = (0..rng.usize(..99)).map(|_| rng.choice(chars).unwrap()).collect();
            let marked = format!("\u{FEFF}{text}");
            let saved: [Vec<u8>; 5] = [
                marked.bytes().collect(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                marked.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
                marked.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
            ];
            for bytes in saved {
                assert_eq!(read(&bytes), Some((text.replace("\r\n", "\n"), false)), "{bytes:?}");
            }
        }
    }

    #[test]
    fn damaged_utf8_is_repaired_as_if_it_were_read_whole() {
        let rng = &mut Rng::with_seed(1);
        let parts: [&[u8]; 6] = [b"a", b"\xE4\xB8\xAD", b"\xE4\xB8", b"\xF0\x9F", b"\x80", b"\xFF"];
        for _ in 0..2000 {
            let mut decoder = Utf8::default();
            let bytes: Vec<u8> =
                (0..20).flat_map(|_| rng.choice(parts).unwrap().to_vec()).collect();
            let blocks = bytes.chunks(rng.usize(1..6));
            let mut text: String =
                blocks.map(|b| decoder.decode(b.into(), false).unwrap()).collect();
            text += &decoder.decode(Vec::new(), true).unwrap();
            assert_eq!(text, String::from_utf8_lossy(&bytes));
        }
    }

    #[test]
    fn an_encoding_is_found_after_any_length_of_ascii() {
        let words = "設定ファイルを読み込み、見つからない場合は既定の値を返します。";
        for length in 0..3 * BLOCK_BYTES {
            let text = "x".repeat(length) + "\n" + words;
            assert_eq!(read(&encoding_rs::SHIFT_JIS.encode(&text).0), Some((text.clone(), true)));
            assert_eq!(read(text.as_bytes()), Some((text, false)));
        }
    }

    #[test]
    fn a_long_legacy_end_makes_utf8_an_estimate() {
        let bytes = ["é".as_bytes(), &[b'x'; 2 * SAMPLE_BYTES], &b"caf\xE9 ".repeat(9)].concat();
        assert_eq!(read(&bytes), Some((String::from_utf8_lossy(&bytes).into(), true)));
    }
}
