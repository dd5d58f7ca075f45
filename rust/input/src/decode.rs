//! Turns bytes into text, a block at a time.
//!
//! A BOM decides the encoding. Without one, text that is UTF-8 apart from a few bad bytes is read
//! as UTF-8. For anything else, one call to the detector decides.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use omnitok::{Result, Text};

/// How much the detector reads, from the first byte that is not ASCII. It is slow.
pub const SAMPLE_BYTES: usize = 64 << 10;

const GUESSED: &str = ", so its count is an estimate; --encoding names its real encoding";

/// Decodes a text whose blocks may end inside a character. Bad bytes become U+FFFD.
pub trait Decode: Send {
    /// Returns the text of the next block.
    fn decode(&mut self, block: Vec<u8>, is_last: bool) -> Result<String>;

    /// Returns what is in doubt about the text so far.
    fn doubt(&self) -> Option<Doubt> {
        None
    }
}

/// Why a text may not be what its writer meant.
pub struct Doubt {
    /// The text that follows the file's name in a warning.
    pub message: String,
    /// Whether the encoding itself is uncertain, which makes a count an estimate.
    pub is_guessed: bool,
}

/// Returns the decoder that a BOM at the start of `head` names.
pub fn by_bom(head: &[u8]) -> Option<Box<dyn Decode>> {
    Some(match head {
        [0xFF, 0xFE, 0, 0, ..] => Box::new(Utf32::new(u32::from_le_bytes)),
        [0, 0, 0xFE, 0xFF, ..] => Box::new(Utf32::new(u32::from_be_bytes)),
        _ => Box::new(Standard::new(Encoding::for_bom(head)?.0, false)),
    })
}

/// Returns the decoder for a text with no BOM, given its first block that is not all ASCII.
pub fn by_content(block: &[u8]) -> Box<dyn Decode> {
    if is_mostly_utf8(block) {
        return Box::new(Utf8::default());
    }
    let end = Encoding::ascii_valid_up_to(block) + SAMPLE_BYTES;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&block[..end.min(block.len())], false);
    Box::new(Standard::new(detector.guess(None, Utf8Detection::Deny), true))
}

/// Whether the bytes have at least as many multi-byte characters of UTF-8 as bad sequences. Text
/// in a legacy encoding forms such characters only by chance. A character cut at the end is not
/// held against them.
pub fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let mut tally = Utf8::default();
    tally.add(&bytes[..bytes.len() - cut_char_length(bytes)]);
    tally.good_count >= tally.bad_count
}

/// The length of the unfinished character that ends the bytes, if one does.
fn cut_char_length(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        let error = str::from_utf8(&bytes[bytes.len() - length..]).err();
        error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

/// UTF-8 with no BOM. It keeps the evidence that the text really is UTF-8.
#[derive(Default)]
pub struct Utf8 {
    unfinished: Vec<u8>,
    /// The characters of more than one byte.
    good_count: usize,
    bad_count: usize,
    is_cut_off: bool,
}

impl Utf8 {
    fn add(&mut self, bytes: &[u8]) {
        for chunk in bytes.utf8_chunks() {
            self.add_valid(chunk.valid());
            self.bad_count += usize::from(!chunk.invalid().is_empty());
        }
    }

    fn add_valid(&mut self, text: &str) {
        self.good_count += text.bytes().filter(|&byte| byte >= 0xC2).count();
    }
}

impl Decode for Utf8 {
    fn decode(&mut self, mut block: Vec<u8>, is_last: bool) -> Result<String> {
        block.splice(..0, self.unfinished.drain(..));
        self.unfinished = block.split_off(block.len() - cut_char_length(&block));
        let mut text = match Text::Bytes(&block).repaired() {
            Cow::Borrowed(text) => {
                self.add_valid(text);
                text.to_owned()
            }
            Cow::Owned(text) => {
                self.add(&block);
                text
            }
        };
        if is_last && !self.unfinished.is_empty() {
            self.is_cut_off = true;
            text.push(char::REPLACEMENT_CHARACTER);
        }
        Ok(text)
    }

    fn doubt(&self) -> Option<Doubt> {
        // If the rest is ASCII, one unfinished last byte may just as well be a Latin-1 letter.
        let is_guessed = self.good_count < 4 * self.bad_count
            || self.good_count == 0 && self.unfinished.len() == 1;
        (self.bad_count > 0 || self.is_cut_off).then(|| damaged(UTF_8.name(), is_guessed))
    }
}

fn damaged(encoding: &str, is_guessed: bool) -> Doubt {
    let hint = if is_guessed { GUESSED } else { "" };
    let message = format!("has bytes that are not {encoding}, read as U+FFFD{hint}");
    Doubt { message, is_guessed }
}

/// An encoding of the WHATWG's standard.
struct Standard {
    decoder: encoding_rs::Decoder,
    is_guessed: bool,
    is_damaged: bool,
}

impl Standard {
    fn new(encoding: &'static Encoding, is_guessed: bool) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), is_guessed, is_damaged: false }
    }
}

impl Decode for Standard {
    fn decode(&mut self, block: Vec<u8>, is_last: bool) -> Result<String> {
        let room = self.decoder.max_utf8_buffer_length(block.len()).expect("a block is small");
        let mut text = String::with_capacity(room);
        self.is_damaged |= self.decoder.decode_to_string(&block, &mut text, is_last).2;
        Ok(text)
    }

    fn doubt(&self) -> Option<Doubt> {
        let name = self.decoder.encoding().name();
        if self.is_guessed {
            let message = format!("is not UTF-8, and was read as {name}{GUESSED}");
            return Some(Doubt { message, is_guessed: true });
        }
        self.is_damaged.then(|| damaged(name, false))
    }
}

/// UTF-32, which `encoding_rs` lacks.
struct Utf32 {
    from_bytes: fn([u8; 4]) -> u32,
    unfinished: Vec<u8>,
    is_damaged: bool,
}

impl Utf32 {
    fn new(from_bytes: fn([u8; 4]) -> u32) -> Self {
        Self { from_bytes, unfinished: Vec::new(), is_damaged: false }
    }
}

impl Decode for Utf32 {
    fn decode(&mut self, mut block: Vec<u8>, is_last: bool) -> Result<String> {
        block.splice(..0, self.unfinished.drain(..));
        let (units, rest) = block.as_chunks();
        self.unfinished = rest.to_vec();
        let chars = units.iter().map(|&unit| char::from_u32((self.from_bytes)(unit)));
        let cut_char = (is_last && !rest.is_empty()).then_some(None);
        let repair = |found: Option<char>| {
            self.is_damaged |= found.is_none();
            found.unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Ok(chars.chain(cut_char).map(repair).collect())
    }

    fn doubt(&self) -> Option<Doubt> {
        self.is_damaged.then(|| damaged("UTF-32", false))
    }
}
