"""What every test shares: a tiktoken that is offline, and no skips in CI."""

import os

import pytest

from devkit import fixtures

fixtures.seed_tiktoken()
for variable in ("MODEL", "BACKEND", "API_KEY", "DEBUG", "REFRESH"):
    os.environ.pop(f"OMNITOK_{variable}", None)
os.environ["OMNITOK_CACHE_DIR"] = str(fixtures.cache_dir() / "omnitok")

# These run only when they are named, as `make test-ecosystem` and `make platforms` do.
collect_ignore = ["ecosystem", "platforms"]


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # pytest-xdist's main process has the totals.
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nIn CI a skipped test is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
