"""PDFs in a request, read by the real PDFium."""

import base64
import sys

import pytest

import omnitok
from devkit.neovim import run_lua
from tests.chat.bodies import asking

TEXT = "The next train leaves at nine."


def pdf(page_count):
    """A PDF in base64 with `TEXT` on each page. PDFium rebuilds the index that it lacks."""
    stream = f"BT /F 12 Tf 72 720 Td ({TEXT}) Tj ET"
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    page = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 3 0 R /Resources {font}"
    kids = " ".join(f"{4 + index} 0 R" for index in range(page_count))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {page_count} >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        *[f"<< {page} >>"] * page_count,
    ]
    body = "".join(f"{number} 0 obj\n{it}\nendobj\n" for number, it in enumerate(objects, 1))
    return base64.b64encode(f"%PDF-1.4\n{body}trailer << /Root 1 0 R >>".encode()).decode()


def with_file(data):
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    return asking("a", {"type": "document", "source": source})


@pytest.fixture
def claude():
    return omnitok.from_pretrained("claude-sonnet-4-5")


def test_a_pdf_is_billed_by_its_pages_and_their_text(claude):
    body = with_file(pdf(3))
    [document] = [part for part in claude.count_request(body).parts if part.kind == "document"]
    assert document.num_tokens == 3 * (1575 + claude.count(TEXT))
    assert claude.trim_request(body, 10_000) == body
    gemini = omnitok.from_pretrained("gemini-3-flash-preview")
    assert gemini.count_request(body).parts[1].num_tokens == 3 * 520


def test_a_damaged_pdf_is_refused_by_its_path(claude):
    with pytest.raises(omnitok.UnsupportedError, match=r"content\[1\] is a PDF that is damaged"):
        claude.count_request(with_file(pdf(1)[:40]))


def test_without_the_extra_the_error_names_it(claude, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(omnitok.UnsupportedError, match=r"content\[1\] is a PDF.*omnitok\[pdf\]"):
        claude.count_request(with_file(pdf(1)))
    found = claude.count_request(with_file(pdf(1)), skip_unknown=True)
    assert found.skipped == ["messages[0].content[1]"]


def test_lua_refuses_a_pdf_and_says_what_reads_one():
    script = """
        local tok = require("omnitok").from_pretrained("gpt-4o")
        return (select(2, pcall(tok.count_request, tok, ...)))"""
    [message] = run_lua(script, with_file(pdf(1)))
    assert "omnitok for Python" in message
