//! The vocabularies inside the library. The system maps them with the rest of it, so only the pages
//! that a text touches are ever read.

/// Tables are used in place, so they must be aligned.
#[repr(C, align(64))]
struct Aligned<Bytes: ?Sized>(Bytes);

macro_rules! embedded {
    ($name:literal) => {{
        static TABLES: &Aligned<[u8]> =
            &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name)));
        ($name, &TABLES.0)
    }};
}

/// The name of each vocabulary that the build compiled, and its tables.
pub static TABLES: [(&str, &[u8]); 6] = [
    embedded!("o200k_base"),
    embedded!("cl100k_base"),
    embedded!("p50k_base"),
    embedded!("r50k_base"),
    embedded!("claude_3"),
    embedded!("claude_4_7"),
];

/// Gemma 3's SentencePiece file. Its tables would add three times as much to a wheel, so it is
/// compiled on first use.
pub static GEMMA_3: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gemma3"));
