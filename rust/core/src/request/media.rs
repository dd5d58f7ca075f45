//! Files that a request carries as base64. An image is sized from its header, and never decoded.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// An image's sides in pixels. Neither is 0.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn longest(self) -> usize {
        self.width.max(self.height)
    }

    pub fn shortest(self) -> usize {
        self.width.min(self.height)
    }

    /// How many squares with this side cover it.
    pub fn squares(self, side: usize) -> usize {
        self.width.div_ceil(side).saturating_mul(self.height.div_ceil(side))
    }

    /// Shrinks the size by `factor`, if that is below 1. `whole` rounds each side to whole pixels.
    pub fn shrunk(self, factor: f64, whole: fn(f64) -> f64) -> Self {
        // Without the nudge, a side that should come to 768 can be floored to 767.
        let side = |len: usize| (whole(len as f64 * factor.min(1.0) + 1e-6) as usize).max(1);
        Self { width: side(self.width), height: side(self.height) }
    }

    /// Shrunk until no side is longer than `max_side`.
    pub fn within(self, max_side: usize) -> Self {
        self.shrunk(max_side as f64 / self.longest() as f64, f64::round)
    }
}

/// The media type and the base64 of a `data:` URL.
pub fn split_data_url(url: &str) -> Option<(&str, &str)> {
    let (head, data) = url.strip_prefix("data:")?.split_once(',')?;
    Some((head.split(';').next()?, data))
}

/// The size of an image, or `None` if it does not start as one.
pub fn image_size(base64: &str) -> Option<Size> {
    // Most headers fit the first try. A JPEG's comes after its thumbnail and its colour profile.
    let mut len = 256;
    loop {
        let start = decode(base64, len)?;
        match imagesize::blob_size(&start) {
            Ok(imagesize::ImageSize { width, height }) => {
                return (width > 0 && height > 0).then_some(Size { width, height });
            }
            Err(imagesize::ImageError::IoError(_)) if len < base64.len() => len *= 4,
            Err(_) => return None,
        }
    }
}

/// The text of a file, or `None` if it is not base64.
pub fn text(base64: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes(base64)?).into_owned())
}

/// The bytes of a file, or `None` if it is not base64.
pub fn bytes(base64: &str) -> Option<Vec<u8>> {
    decode(base64, usize::MAX)
}

pub fn is_text(media_type: &str) -> bool {
    let subtype = media_type.rsplit(['/', '+']).next().unwrap_or_default();
    media_type.starts_with("text/") || ["json", "xml", "yaml", "x-yaml"].contains(&subtype)
}

/// Decodes at most `len` digits, a multiple of 4. Google's SDK writes the alphabet for URLs, and
/// the `base64` program writes lines.
fn decode(base64: &str, len: usize) -> Option<Vec<u8>> {
    let digits = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).take(len);
    let standard = digits.map(|digit| match digit {
        b'-' => b'+',
        b'_' => b'/',
        _ => digit,
    });
    BASE64.decode(standard.collect::<Vec<u8>>()).ok()
}
