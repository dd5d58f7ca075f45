//! Any files are either refused, or make a tokenizer whose answers agree with one another.

use std::panic::catch_unwind;
use std::path::Path;

use omnitok::{Document, Error, Keep, Options, Result, Text, Tokenizer};

use crate::files::Folder;

pub fn check(input: &[u8]) -> bool {
    let Some(folder) = Folder::unpack(input) else { return false };
    let Ok(tokenizer) = folder.load() else { return false };
    let ids = match exercise(&tokenizer, folder.text) {
        Ok(ids) => ids,
        // A regex may give up, and a model may have no token for some text.
        Err(Error::Limit(_) | Error::Format(_) | Error::Argument(_)) => return false,
        Err(error) => panic!("{error}"),
    };
    let cached = folder.load().unwrap();
    assert_eq!(cached.encode(folder.text.into(), Options::default()).unwrap().tokens, ids);
    assert_eq!(cached.info().fingerprint, tokenizer.info().fingerprint);
    if let Some(expected) = by_tokenizers(&folder.path, &String::from_utf8_lossy(folder.text)) {
        assert_eq!(ids, expected, "tokenizers disagrees");
    }
    true
}

/// Does all that users do with a tokenizer, and gives the text's ids.
fn exercise(tokenizer: &Tokenizer, bytes: &[u8]) -> Result<Vec<u32>> {
    let text = Text::Bytes(bytes);
    let options =
        Options { parse_special: bytes.len().is_multiple_of(2), add_special_tokens: true };
    let encoding = tokenizer.encode(text, options)?;
    let (ids, num_chars) = (&encoding.tokens, encoding.num_chars);
    assert_eq!(tokenizer.count(text, options)?, ids.len());

    let offsets = tokenizer.offsets(text, options)?;
    assert_eq!(offsets.len(), ids.len());
    assert!(offsets.iter().all(|chars| chars.start <= chars.end && chars.end <= num_chars));

    let mut document = Document::new(tokenizer.clone(), options);
    document.replace(0..0, text)?;
    assert_eq!(document.num_tokens(), ids.len(), "a cut was not safe");

    // As in `tokenizers`, BOS or EOS is whatever id the file says, and may have no token.
    let ids = tokenizer.encode(text, Options::default())?.tokens;
    tokenizer.decode(&ids, true)?;
    let mut decoder = tokenizer.stream_decoder(&ids[..ids.len() / 2], false)?;
    ids[ids.len() / 2..].iter().try_for_each(|&id| decoder.push(id).map(drop))?;
    decoder.finish()?;

    let vocab = tokenizer.vocab();
    let special_ids = [vocab.bos_id(), vocab.eos_id(), vocab.pad_id(), vocab.unk_id()];
    for id in ids.iter().copied().take(8).chain(special_ids.into_iter().flatten()) {
        assert!((id as usize) < vocab.id_count());
        vocab.id(&vocab.token(id).unwrap());
        vocab.id_of_bytes(&vocab.token_bytes(id).unwrap());
    }

    let max_tokens = ids.len().div_ceil(2);
    let keep = [Keep::Start, Keep::End, Keep::Ends][bytes.len() % 3];
    if let Ok(kept) = tokenizer.truncate(&text, max_tokens, keep, "", options) {
        assert!(tokenizer.count(Text::Str(&kept), options)? <= max_tokens);
    }
    Ok(ids)
}

/// The ids by the library that owns the format, if this is a `tokenizer.json` that it can use.
fn by_tokenizers(path: &Path, text: &str) -> Option<Vec<u32>> {
    let encode = || {
        let mut json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        json.get_mut("model")?.as_object_mut()?.remove("dropout");
        let mut reference = tokenizers::Tokenizer::from_bytes(json.to_string()).ok()?;
        reference.with_padding(None).with_truncation(None).ok()?;
        Some(reference.encode_fast(text, false).ok()?.get_ids().to_vec())
    };
    path.ends_with("tokenizer.json").then(|| catch_unwind(encode).ok()?)?
}
