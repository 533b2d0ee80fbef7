from tests.support.cli import cli, server  # noqa: F401


def test_savings_are_shown_as_negative_when_they_are(cli):  # noqa: F811
    cli.json("bot", "create", "b", "--route", "paid")
    cli.json("chat", "b", "Plan the trip")
    assert cli.json("savings")["net_tokens"] == 0
    cli.json("chat", "b", "Hello", "--chat", "side")
    report = cli.json("savings", "--bot", "b")
    assert report["net_tokens"] == -report["accounts"]["injection"]["tokens"] < 0
    net = next(line for line in cli("savings").out.splitlines() if line.startswith("net"))
    assert net.split() == ["net", str(report["net_tokens"]), f"-${report['net_usd'][1:]}"]
    assert cli("savings", "--bot", "nobody").status != 0
