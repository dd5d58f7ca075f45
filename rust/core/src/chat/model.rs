//! What chats need of a model. A front may supply it, for a backend that the core does not run.

use crate::error::Result;
use crate::request::Json;
use crate::spec::ChatInfo;
use crate::tokenizer::{Options, Tokenizer, Vocab};

/// Turns a prompt's text into ids, and ids into their bytes.
pub trait ChatBackend: Send + Sync {
    /// The ids of a text, with no BOS or EOS added.
    fn encode(&self, text: &str, parse_special: bool) -> Result<Vec<u32>>;

    /// Appends each token's bytes to `text`. After each token, it pushes the length of `text` to
    /// `ends`.
    fn spell(&self, ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()>;
}

/// Writes a chat straight as ids, as mistral-common does.
pub trait Assembler: Send + Sync {
    /// The ids of `chat`, which has the arguments of mistral-common's `from_openai`.
    fn assemble(&self, chat: &Json, parse_special: bool) -> Result<Vec<u32>>;

    /// The text of ids that [`assemble`](Self::assemble) gave.
    fn decode(&self, ids: &[u32]) -> Result<String>;
}

/// One of a vocabulary's added tokens.
pub struct ChatToken {
    /// Its text.
    pub text: String,
    /// Its id.
    pub id: u32,
    /// Whether the model's files flag it as special.
    pub is_special: bool,
}

/// An open model, as far as its chats go.
pub struct ChatModel {
    /// Its name in messages.
    pub name: String,
    /// `hf`, `mistral`, `grok2` or `deepseek_v32`.
    pub mode: String,
    /// The name of its encoding, if that is built in.
    pub encoding: Option<String>,
    /// Its templates, and all the tokens that they may use by name.
    pub info: ChatInfo,
    /// Its added tokens.
    pub added: Vec<ChatToken>,
    /// The token that begins a text.
    pub bos_id: Option<u32>,
    /// The token that ends a text.
    pub eos_id: Option<u32>,
    /// The token for what the others cannot spell.
    pub unk_id: Option<u32>,
    /// What encodes its prompts.
    pub backend: Box<dyn ChatBackend>,
    /// What assembles its chats in the mode `mistral`.
    pub assembler: Option<Box<dyn Assembler>>,
}

impl ChatModel {
    /// Describes a model that the core runs.
    pub fn of(tokenizer: &Tokenizer) -> Self {
        let (info, vocab) = (tokenizer.info(), tokenizer.vocab());
        let (bos_id, eos_id, unk_id) = (vocab.bos_id(), vocab.eos_id(), vocab.unk_id());
        let mut chat = info.chat.clone();
        let ids = [("bos", bos_id), ("eos", eos_id), ("pad", vocab.pad_id()), ("unk", unk_id)];
        for (name, id) in ids {
            // A null in the configuration wins: Qwen has an id for BOS, and no `bos_token`.
            let token = || id.and_then(|id| vocab.token(id));
            chat.named_tokens.entry(format!("{name}_token")).or_insert_with(token);
        }
        let special: Vec<u32> = vocab.special().map(|(_, id)| id).collect();
        let added = vocab.added().map(|(text, id)| ChatToken {
            text: text.to_owned(),
            id,
            is_special: special.binary_search(&id).is_ok(),
        });
        Self {
            name: info.name.clone(),
            mode: info.mode.clone(),
            encoding: info.encoding.clone(),
            info: chat,
            added: added.collect(),
            bos_id,
            eos_id,
            unk_id,
            backend: Box::new(Native { tokenizer: tokenizer.clone(), vocab: vocab.clone() }),
            assembler: None,
        }
    }
}

struct Native {
    tokenizer: Tokenizer,
    vocab: Vocab,
}

impl ChatBackend for Native {
    fn encode(&self, text: &str, parse_special: bool) -> Result<Vec<u32>> {
        let options = Options { parse_special, add_special_tokens: false };
        Ok(self.tokenizer.encode(text.into(), options)?.tokens)
    }

    fn spell(&self, ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        self.vocab.spell(ids, text, ends);
        Ok(())
    }
}
