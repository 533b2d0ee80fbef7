"""A real llama.cpp server with the smallest model, shared by all tests of a process.

The model is fetched once, into the same cache as the product's.
"""

from importlib.util import find_spec

import anyio
import pytest

from botledger.adapters.local.models import SMALLEST_MODEL, Spec
from botledger.adapters.local.server import server_for
from botledger.application.ports.provider import Unbilled
from tests.support.outside import missing

# With more threads than free cores, llama.cpp spends its time waiting for the slowest.
ROUTE = {"provider": "local", "model": SMALLEST_MODEL, "options": {"threads": 1}}
"""A route's settings. Use the `llama` fixture with it, so that the model is known to be there."""
SPEC = Spec(SMALLEST_MODEL, threads=1)


@pytest.fixture
def llama():
    """The server's `url` (without /v1) and `key`. Import the fixture to use it."""
    return started(SMALLEST_MODEL)


def started(model):
    if not find_spec("xllamacpp"):
        missing("The local extra is not installed.")
    try:
        return anyio.run(server_for(Spec(model, threads=1)).ready)
    except Unbilled as error:
        if not str(error).startswith("Cannot fetch"):
            raise
        missing(str(error))
