"""What every test shares: a tiktoken that is offline, and no skips in CI."""

import os

import pytest

from tests import material

material.seed_tiktoken()
os.environ.pop("OMNITOK_MODEL", None)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nIn CI a skipped test is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
