//! A PDF in a request. The core has the rules for billing one, and the front lends it a library
//! that finds the pages and their text.

use std::sync::OnceLock;

use once_cell::race::OnceBox;

use super::form::Detail;
use super::media;
use crate::error::{Error, Result, memory};

/// One page of a PDF.
pub struct PdfPage {
    /// Its width and its height, in points.
    pub size: (f64, f64),
    /// Its text, as PDFium extracts it.
    pub text: String,
}

/// Reads the pages of a PDF. For a file that it cannot read, it returns [`Error::Unsupported`] with
/// a description that starts with "a PDF".
pub type PdfReader = fn(&[u8]) -> Result<Vec<PdfPage>>;

static READER: OnceBox<PdfReader> = OnceBox::new();

/// Sets the function that reads PDFs for this process. Until then they are refused.
pub fn set_pdf_reader(reader: PdfReader) {
    READER.get_or_init(|| Box::new(reader));
}

pub struct Pdf<'a> {
    base64: &'a str,
    /// Its file name, or its title and its context.
    pub labels: Vec<&'a str>,
    pub detail: Detail,
    /// The pages are cached, since trimming bills a request many times.
    pages: OnceLock<Result<Vec<PdfPage>>>,
}

impl<'a> Pdf<'a> {
    pub fn new(base64: &'a str, labels: Vec<&'a str>, detail: Detail) -> Self {
        Self { base64, labels, detail, pages: OnceLock::new() }
    }

    pub fn pages(&self) -> Result<&[PdfPage]> {
        self.pages.get_or_init(|| self.read()).as_deref().map_err(Error::clone)
    }

    fn read(&self) -> Result<Vec<PdfPage>> {
        let refusal = |what: &str| Error::Unsupported(what.into());
        let reader = READER.get().ok_or_else(|| {
            refusal("a PDF (only omnitok for Python reads them, with the extra omnitok[pdf])")
        })?;
        memory::ensure(4 * self.base64.len(), "the PDF")?;
        reader(&media::bytes(self.base64).ok_or_else(|| refusal("a PDF that is not in base64"))?)
    }
}
