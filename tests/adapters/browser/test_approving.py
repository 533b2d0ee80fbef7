"""A click that is approved by another command than the one that opened its page."""

import time

import pytest

from tests.support.standin import Says
from tests.support.web import element


@pytest.fixture
def shop(cli, server, site):
    def buy(request):
        match request.results:
            case []:
                return Says(calls=[("browser_open", {"url": f"{site.url}/shop"})])
            case [page]:
                return Says(calls=[("browser_click", element(page.text, "Buy"))])
        return request.results[-1].text

    site.pages |= {"/shop": "<a href=/bought>Buy</a>", "/bought": "Thanks"}
    site.requests.clear()
    server.answer = buy
    grants = "--tools", "browser_open,browser_click", "--trust", "browser_open"
    cli.json("bot", "create", "ann", "--route", "paid", *grants, "--hosts", site.host)
    return cli


def test_a_page_that_closed_with_its_command_is_told_before_and_after(shop, site):
    assert "A page closes with the program" in shop("chat", "ann", "Buy it").err
    ran = shop("approve", shop.json("cards")["cards"][0]["id"])
    assert "Stop, and tell the user" in ran.out
    assert "nothing was done" in ran.err
    assert (site.requests.count("/shop"), site.requests.count("/bought")) == (1, 0)


def test_the_turn_is_left_to_the_worker_that_has_the_page(shop, site):
    shop.json("chat", "ann", "Buy it", "--background")
    with shop.spawn("worker") as worker:
        try:
            give_up = time.monotonic() + 60
            while not (cards := shop.json("cards")["cards"]):
                assert time.monotonic() < give_up
                time.sleep(0.05)
            assert "Thanks" in shop.json("approve", cards[0]["id"])["text"]
        finally:
            worker.terminate()
    assert (site.requests.count("/shop"), site.requests.count("/bought")) == (1, 1)
