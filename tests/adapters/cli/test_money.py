def test_a_limit_is_set_for_later_commands_and_lifted_by_none(cli):
    cli.json("limit", "--daily-usd", "0.50", "--tenant", "acme")
    assert cli.json("spend", "--scope", "tenant:acme")["today"]["limit_usd"] == "0.5"
    assert cli.json("spend")["today"]["limit_usd"] == "5"
    assert cli.json("limit", "--daily", "none")["today"]["limit_usd"] is None


def test_a_label_is_neither_a_formula_nor_markup(cli):
    cli.json("run", "Hello", "--yes", "--label", "team==1+1;@x[bold]")
    sheet = cli("spend", "--by", "label:team", "--csv").out
    assert sheet.splitlines()[1] == "'=1+1;'@x[bold],1,0,0.000066,0"
    assert "=1+1;@x[bold]" in cli("spend", "--by", "label:team").out
