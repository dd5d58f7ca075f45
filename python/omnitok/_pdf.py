"""Finds the pages of a PDF and their text for the core, which has the rules for billing them."""

from __future__ import annotations

import threading

#: PDFium must not be called from two threads at once, even for different files.
_LOCK = threading.Lock()


def pages(file: bytes) -> list[tuple[tuple[float, float], str]]:
    """Return each page's size in points, and its text.

    Raises a `ValueError` that describes the file, for the core to put after its path.
    """
    try:
        import pypdfium2
    except ImportError:
        raise ValueError("a PDF without the extra that reads it, omnitok[pdf]") from None
    with _LOCK:
        try:
            document = pypdfium2.PdfDocument(file)
            try:
                found = []
                for page in document:
                    found.append((page.get_size(), page.get_textpage().get_text_bounded()))
                    page.close()
                return found
            finally:
                document.close()
        except pypdfium2.PdfiumError:
            raise ValueError("a PDF that is damaged or needs a password") from None
