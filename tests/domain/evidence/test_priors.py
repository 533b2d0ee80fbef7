from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botledger.domain.errors import BadInput
from botledger.domain.evidence import Evidence, Rating, built_in, preferences
from botledger.domain.evidence.leaderboard import index
from tests.domain.evidence.synthetic import package, plan, route

NOW = datetime(2027, 1, 1, tzinfo=UTC)
TASK = "Name a colour"


def quality(model, effort=None):
    return built_in().quality(model, effort, "general")


@pytest.mark.parametrize(
    ("spelling", "listed"),
    [
        ("claude-haiku-4-5", "claude-haiku-4-5-20251001"),
        ("anthropic/claude-haiku-4.5", "claude-haiku-4-5-20251001"),
        ("claude-opus-4-1", "claude-4-1-opus-20250805"),
        ("gpt-5-mini-2025-08-07", "gpt-5-mini"),
        ("MiniMax-M3", "minimax-m3"),
        ("gemini-2.5-pro", "gemini-2.5-pro-06-05"),
    ],
)
def test_a_model_is_found_by_its_api_id(spelling, listed):
    assert quality(spelling) == quality(listed) is not None


@pytest.mark.parametrize(
    "model",
    ["my-model", "gpt-5", "qwen3.7", "kimi-k2", "claude-haiku-4-5-20990101", "gpt-oss-120b:q2", ""],
)
def test_a_near_miss_stays_unknown(model):
    assert quality(model) is None


def test_quality_follows_effort():
    assert quality("gpt-5.4-nano") < quality("gpt-5.4-nano", "low") < quality("gpt-5.4-nano", "max")


def test_the_table_sends_hard_work_to_a_stronger_model():
    routes = route("gpt-5-nano", 0.1), route("claude-opus-5", 20)
    assert package(TASK, Evidence(), routes).route == "gpt-5-nano"
    hard = "Design and audit the security architecture"
    assert package(hard, Evidence(), routes).route == "claude-opus-5"


def test_a_declared_quality_outranks_the_table():
    assert (
        package(TASK, Evidence(), [route("claude-opus-5", 1, quality=0.3)]).choices[0].quality
        == 0.3
    )


def test_with_nothing_known_the_plan_is_the_heuristics():
    routes = route("a", 1), route("b", 2, quality=0.8)
    assert plan(TASK, Evidence(), routes) == plan(TASK, None, routes)


def test_a_newer_table_adds_to_the_older():
    board = built_in().updated(index({"new-1-high": {"general": 0.9}}))
    assert board.quality("new-1", "high", "code") == 0.9
    assert board.quality("gpt-5-mini", None, "general") == quality("gpt-5-mini")
    assert board.digest != built_in().digest


def rating(liked=True, days=0, name="b"):
    return Rating(route=name, category="general", liked=liked, at=NOW - timedelta(days=days))


def test_a_rating_halves_in_weight_every_thirty_days():
    assert preferences([rating()], NOW) == {("b", "general"): 0.01}
    assert preferences([rating(days=30)] * 2, NOW) == {("b", "general"): 0.01}


def test_only_the_latest_two_hundred_ratings_count():
    assert ("a", "general") not in preferences([rating(days=1, name="a")] + [rating()] * 200, NOW)


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.builds(rating, st.booleans(), st.integers(-9, 9999))), st.sampled_from([0, 0.1]))
def test_a_preference_is_bounded(ratings, bound):
    assert all(abs(term) < bound for term in preferences(ratings, NOW, bound).values())


def test_a_bound_above_a_tenth_is_refused():
    with pytest.raises(BadInput, match=r"0 to 0\.1"):
        preferences([], NOW, 0.2)


def test_ratings_break_a_near_tie_but_lift_no_route_over_a_floor():
    liked = Evidence(preferences=preferences([rating()] * 100, NOW))
    close = package(TASK, liked, [route("a", 1, quality=0.81), route("b", 1, quality=0.8)])
    assert (close.route, close.choices[0].quality) == ("b", 0.8)
    edge = route("a", 1, quality=0.75), route("b", 1, quality=0.745)
    assert package(TASK, liked, edge).route == "a"
