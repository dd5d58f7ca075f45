import pytest


@pytest.fixture(autouse=True, scope="package")
def _own_compiled_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMNITOK_CACHE_DIR", str(tmp_path_factory.mktemp("compiled")))
        yield
