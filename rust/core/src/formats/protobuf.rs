//! The wire format of Protocol Buffers, which is all that a SentencePiece model needs of them.

use super::contents::cut_off;
use super::invalid;
use crate::error::Result;

/// A message's fields, each under its number.
pub struct Message<'a>(Vec<(u64, Field<'a>)>);

#[derive(Clone, Copy)]
enum Field<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
}

impl<'a> Message<'a> {
    pub fn parse(mut rest: &'a [u8]) -> Result<Self> {
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let tag = varint(&mut rest)?;
            let len = match tag & 7 {
                0 => {
                    fields.push((tag >> 3, Field::Integer(varint(&mut rest)?)));
                    continue;
                }
                1 => 8,
                2 => varint(&mut rest)?.try_into().unwrap_or(usize::MAX),
                5 => 4,
                _ => return Err(invalid("it starts as a SentencePiece model, but is damaged")),
            };
            fields.push((tag >> 3, Field::Bytes(rest.split_off(..len).ok_or_else(cut_off)?)));
        }
        Ok(Self(fields))
    }

    /// Each value of a field that is a text, a message or a float.
    pub fn all(&self, number: u64) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter_map(move |&field| match field {
            (found, Field::Bytes(bytes)) if found == number => Some(bytes),
            _ => None,
        })
    }

    pub fn bytes(&self, number: u64) -> Option<&'a [u8]> {
        self.all(number).last()
    }

    pub fn integer(&self, number: u64) -> Option<u64> {
        self.0.iter().rev().find_map(|&field| match field {
            (found, Field::Integer(value)) if found == number => Some(value),
            _ => None,
        })
    }

    pub fn flag(&self, number: u64) -> Option<bool> {
        self.integer(number).map(|value| value != 0)
    }
}

fn varint(rest: &mut &[u8]) -> Result<u64> {
    let last = rest.iter().take(10).position(|byte| byte & 0x80 == 0).ok_or_else(cut_off)?;
    let bytes = rest.split_off(..=last).ok_or_else(cut_off)?;
    Ok(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
