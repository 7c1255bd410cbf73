import os
import sysconfig
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

# Tests run in parallel processes, and the libraries' sums are only repeatable on one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "treec",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("treec")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TREEC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def installed_commands(monkeypatch):
    """Let a shell find this environment's `python` and `treec`."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture(scope="session")
def databases():
    """Gives the database of the engine named, which is started when it is first wanted."""
    from tests.support.databases import connect

    with ExitStack() as stack:
        yield cache(lambda engine: stack.enter_context(connect(engine)))


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, databases):
    return databases(request.param)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip_in_ci((yield))


def forbid_skip_in_ci(report):
    """In a clone without ../shared, only the tests that need it may skip."""
    from tests.support import SHARED

    needs_shared = report.skipped and not SHARED.exists() and "../shared" in str(report.longrepr)
    if report.skipped and os.environ.get("CI") and not needs_shared:
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report
