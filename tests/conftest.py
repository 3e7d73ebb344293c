import gc
import os
from contextlib import ExitStack, closing, contextmanager

import pytest
from hypothesis import HealthCheck, settings
from support.commands import PERSONAL_VARIABLES, UNDER_WINE, scratch_environment, scratch_variables, write_policy
from support.doors import DOORS, Door, both_doors
from support.host import Host
from support.postgres import Cluster, programs_folder
from support.waiting import listener

from ctxledger.tools.core import ledger
from ctxledger.tools.storage.spills import store_at

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Containers often set this. Each of the many processes that tests start would then compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Otherwise each process that imports numpy starts a thread for each core, and they spin for a while.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# The SDKs that tests import hold very many objects, which Python would search for garbage again and again.
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in PERSONAL_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in scratch_variables(tmp_path).items():
        monkeypatch.setenv(name, value)
    yield tmp_path / "home"
    if UNDER_WINE:  # it keeps a descriptor for each look at a database that is open, and would run out
        store_at.cache_clear()


@pytest.fixture
def policy(home):
    """Writes the policy of this test's home, from YAML text or a dict."""
    return lambda text: write_policy(home / "policy.yaml", text)


@pytest.fixture
def launch():
    """Starts a ctxledger command in this test's home, and gives its host."""
    with ExitStack() as hosts:
        yield lambda *args, **options: hosts.enter_context(closing(Host(*args, **options)))


@pytest.fixture(scope="module")
def launch_shared(tmp_path_factory):
    """Like `launch`, for a process that a module's tests share. Each gets a home of its own, with `policy` in it."""
    with ExitStack() as hosts:

        def start(*args, policy=None, variables=None, **options):
            environment = scratch_environment(tmp_path_factory.mktemp("shared"), policy) | (variables or {})
            return hosts.enter_context(closing(Host(*args, env=environment, **options)))

        yield start


@pytest.fixture(params=DOORS)
def open_door(request, tmp_path):
    """Runs the test once for each door. Starts that door in this test's home."""
    with ExitStack() as doors:
        yield lambda **options: doors.enter_context(closing(Door(request.param, tmp_path, **options)))


@pytest.fixture(scope="session")
def running_doors(tmp_path_factory):
    with both_doors(tmp_path_factory) as doors:
        doors["serve"].text("do")  # it lists an upstream's tools once it has met it
        yield doors


@pytest.fixture
def doors(running_doors):
    """Each door by its name. Many files share them. Each test starts with the default policy."""
    for door in running_doors.values():
        door.set_spill_policy({})
    return running_doors


@pytest.fixture
def listening():
    """Starts a command whose last argument is a port. Gives the port and the process."""
    with ExitStack() as processes:
        yield lambda *command, **options: processes.enter_context(listener(*command, **options))


@pytest.fixture(scope="session")
def cluster():
    if not programs_folder():
        pytest.skip("PostgreSQL is not installed, so shared storage is not tested")
    pytest.importorskip("psycopg")
    with closing(Cluster("fsync=off")) as cluster:
        yield cluster


@pytest.fixture
def database_url(cluster):
    """An empty database of this test's own. Its connections are closed afterwards."""
    from ctxledger.tools.storage.postgres.database import database_at

    url = cluster.new_database()
    yield url
    ledger.flush()  # it writes in the background
    database_at(url).close()


@pytest.fixture(params=["local", "postgres"])
def storage_url(request):
    """Runs the test once for each kind of storage, and gives its `storage.url`."""
    return request.getfixturevalue("database_url") if request.param == "postgres" else ""


@pytest.fixture
def outage(cluster):
    """A context in which PostgreSQL is down."""

    @contextmanager
    def while_down():
        cluster.stop()
        try:
            yield
        finally:
            cluster.start()

    return while_down


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
