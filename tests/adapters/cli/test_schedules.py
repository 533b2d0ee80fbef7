"""The schedule commands."""

import time


def test_a_schedule_is_added_listed_and_run_by_a_worker(cli, server):
    cli.json("bot", "create", "b", "--route", "paid")
    daily = cli.json(
        "schedule", "add", "b", "Report", "--cron", "0 9 * * *", "--timezone", "Asia/Tokyo"
    )
    assert daily["next_run"].endswith("T09:00:00+09:00")
    assert "09:00 JST" in cli("schedule", "list").out
    cli.json("schedule", "remove", daily["id"])
    cli.json("schedule", "add", "b", "Soon", "--at", "1s")
    time.sleep(1)
    cli.json("worker", "--until-idle")
    (once,) = cli.json("schedule", "list")["schedules"]
    assert (once["next_run"], cli.json("show", once["last_task"])["state"]) == (None, "succeeded")
    assert cli("schedule", "add", "b", "Report", "--cron", "often").status == 2
