//! The wire format of Protocol Buffers, which is all that a SentencePiece model needs of them.

use super::contents::cut_off;
use super::invalid;
use crate::error::Result;

/// Bytes that have been checked to consist of whole fields.
pub struct Message<'a>(&'a [u8]);

enum Field<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = bytes;
        while !rest.is_empty() {
            field(&mut rest)?;
        }
        Ok(Self(bytes))
    }

    /// Each value of a field that is a text, a message or a float.
    pub fn all(&self, number: u64) -> impl Iterator<Item = &'a [u8]> {
        self.fields(number).filter_map(|field| match field {
            Field::Bytes(bytes) => Some(bytes),
            Field::Integer(_) => None,
        })
    }

    pub fn bytes(&self, number: u64) -> Option<&'a [u8]> {
        self.all(number).last()
    }

    pub fn integer(&self, number: u64) -> Option<u64> {
        let values = self.fields(number).filter_map(|field| match field {
            Field::Integer(value) => Some(value),
            Field::Bytes(_) => None,
        });
        values.last()
    }

    pub fn flag(&self, number: u64) -> Option<bool> {
        self.integer(number).map(|value| value != 0)
    }

    fn fields(&self, number: u64) -> impl Iterator<Item = Field<'a>> {
        let mut rest = self.0;
        let all = std::iter::from_fn(move || (!rest.is_empty()).then(|| field(&mut rest).ok())?);
        all.filter_map(move |(found, field)| (found == number).then_some(field))
    }
}

/// Takes a field and its number off the front of `rest`.
fn field<'a>(rest: &mut &'a [u8]) -> Result<(u64, Field<'a>)> {
    let tag = varint(rest)?;
    let len = match tag & 7 {
        0 => return Ok((tag >> 3, Field::Integer(varint(rest)?))),
        1 => 8,
        2 => varint(rest)?.try_into().unwrap_or(usize::MAX),
        5 => 4,
        _ => return Err(invalid("it starts as a SentencePiece model, but is damaged")),
    };
    Ok((tag >> 3, Field::Bytes(rest.split_off(..len).ok_or_else(cut_off)?)))
}

fn varint(rest: &mut &[u8]) -> Result<u64> {
    let last = rest.iter().take(10).position(|byte| byte & 0x80 == 0).ok_or_else(cut_off)?;
    let bytes = rest.split_off(..=last).ok_or_else(cut_off)?;
    Ok(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
