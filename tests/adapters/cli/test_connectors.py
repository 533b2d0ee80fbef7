import os
import select

import pytest

from tests.support.cli import cli, route, server  # noqa: F401
from tests.support.connectors import SECRET, kit, obedient  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.parametrize("kit", ["http"], indirect=True)


@pytest.fixture(autouse=True)
def _granted(cli, server, kit):
    server.answer = obedient
    cli.configure(routes={"paid": route(server)}, connectors={"kit": kit.with_token()})
    cli.json("bot", "create", "b", "--route", "paid")
    assert "only reads" in cli("connector", "grant", "b", "kit", "echo", "--read-only").out


def test_a_credential_is_piped_in_and_never_an_argument(cli, kit):
    assert "Granted to b: only reads" in cli("connector", "tools", "kit").out
    waiting = cli("chat", "b", "ask:token echo")
    assert "botledger credential set kit token" in waiting.err
    card = cli.json("cards")["cards"][0]["id"]
    setting = ("credential", "set", "kit")
    for words in ("answer", card, SECRET), (*setting, "token", SECRET), (*setting, SECRET):
        refused = cli(*words)
        assert refused.status == 2
        assert SECRET not in refused.out + refused.err
    [turn] = cli.json(*setting, "token", stdin=f"\ufeff{SECRET}\r\n")["turns"]
    assert "[secret]" in cli.json("resume", turn)["text"]
    assert kit.lines("secrets") == [SECRET]
    listed = {"connector": "kit", "name": "token", "is_set": True}
    assert cli.json("credential", "list") == {"credentials": [listed]}
    assert [cli("credential", "delete", "kit", "token").status for _ in range(2)] == [0, 2]
    assert cli.json("connector", "list")["connectors"][0]["bots"] == ["b"]
    assert cli.json("connector", "revoke", "b", "kit")["bindings"]["tools"] == []


def test_the_terminal_chat_takes_a_credential_unseen(cli, kit):
    screen, terminal = os.openpty()
    shown = b""

    def read_until(text):
        nonlocal shown
        while text not in shown:
            assert select.select([screen], [], [], 30)[0], shown
            shown += os.read(screen, 4096)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with cli.spawn("chat", "b", "ask:token echo", **streams) as child:
        try:
            read_until(b"nothing to decline: ")
            os.write(screen, f"{SECRET}\n".encode())
            read_until(b"succeeded")
        finally:
            child.kill()
            os.close(screen)
            os.close(terminal)
    assert SECRET.encode() not in shown
    assert kit.lines("secrets") == [SECRET]
