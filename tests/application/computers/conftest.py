import pytest

from botledger.testing import ScriptedProvider
from tests.support.desktop import Relay, _shared_rig, rig  # noqa: F401
from tests.support.ledgers import opened


@pytest.fixture
def relay(rig):  # noqa: F811
    with Relay(rig.agent) as running:
        yield running


@pytest.fixture
def script():
    """What the Bot's model will say, in order."""
    return []


@pytest.fixture
def model(script):
    async def next_turn(call):
        return script.pop(0) if script else "done"

    return ScriptedProvider(otherwise=next_turn)


@pytest.fixture
async def ledger(tmp_path, relay, model):
    """Ada is granted the computer desk, and Bob nothing. Every test leaves a log that verifies."""
    async with opened(tmp_path / "home", model) as made:
        await made.computers.add(relay.pairing_file)
        for name in ("ada", "bob"):
            await made.bots.create(name, route="main")
        await made.computers.grant("ada", "desk", ["files", "command", "desktop"])
        yield made
        verified = await made.audit.verify()
        assert verified, verified.problem
