"""The core's test of the same name, on the engines that need files."""

import pytest

from tests.survival import memcheck


@pytest.mark.slow
def test_no_engine_reads_outside_its_text():
    memcheck.guard_pages()
