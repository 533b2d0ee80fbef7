def test_a_limit_is_set_for_later_commands_and_lifted_by_none(cli):
    cli.json("limit", "--daily-usd", "0.50", "--tenant", "acme")
    assert cli.json("spend", "--scope", "tenant:acme")["today"]["limit_usd"] == "0.5"
    assert cli.json("spend")["today"]["limit_usd"] == "5"
    assert cli.json("limit", "--daily", "none")["today"]["limit_usd"] is None
