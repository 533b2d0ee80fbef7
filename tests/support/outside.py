import os

import pytest


def missing(reason):
    """Skip for want of an outside program or download on a user's machine, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
