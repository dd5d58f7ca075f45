//! OpenAI's vocabularies as compiled tables inside the library. The system maps them with the
//! rest of it, so only the pages that a text touches are ever read.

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

/// Each rank file's name and its tables, as `omnitok_model::Bpe::new` takes them.
pub static TABLES: [(&str, &[u8]); 4] = [
    embedded!("o200k_base"),
    embedded!("cl100k_base"),
    embedded!("p50k_base"),
    embedded!("r50k_base"),
];
