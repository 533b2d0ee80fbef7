import pytest

from botledger.domain.routing.objective import effort_fit, floor_for, nearest_effort, weights_for
from tests.support.routing import plan, route

TABLE = {
    "simple": (0.28, 0.45, 0.14, 0.04, 0.07, 0.02),
    "balanced": (0.40, 0.26, 0.10, 0.09, 0.10, 0.05),
    "complex": (0.48, 0.14, 0.06, 0.14, 0.11, 0.07),
    "synthesis": (0.58, 0.08, 0.04, 0.08, 0.16, 0.06),
}


@pytest.mark.parametrize("basis", TABLE)
def test_the_balanced_preset_uses_the_weight_table_as_it_is(basis):
    assert weights_for(basis, "balanced") == pytest.approx(TABLE[basis])


@pytest.mark.parametrize("basis", TABLE)
@pytest.mark.parametrize(
    ("preset", "tilt"),
    [("economy", (0.75, 1.6, 1.1, 1, 1, 1)), ("quality", (1.35, 0.5, 1, 1.2, 1.2, 1))],
)
def test_a_preset_tilts_the_weights_and_keeps_their_total(basis, preset, tilt):
    weights = weights_for(basis, preset)
    ratios = [weight / base for weight, base in zip(weights, TABLE[basis], strict=True)]
    assert [ratio / ratios[-1] for ratio in ratios] == pytest.approx(tilt)
    assert sum(weights) == pytest.approx(1)


@pytest.mark.parametrize(
    ("basis", "criticality", "floor"),
    [
        ("simple", 0.65, 0.75),
        ("balanced", 0.80, 0.78),
        ("complex", 0.65, 0.82),
        ("complex", 0.86, 0.8452),
        ("complex", 0.88, 0.8476),
        ("synthesis", 1.0, 0.862),
    ],
)
def test_floors_rise_with_the_work_and_move_with_the_preset(basis, criticality, floor):
    floors = [floor_for(basis, criticality, name) for name in ("economy", "balanced", "quality")]
    assert floors == pytest.approx([floor - 0.04, floor, floor + 0.04])


@pytest.mark.parametrize(
    ("wanted", "declared", "level", "fit"),
    [
        ("medium", ("high", "low"), "low", 5 / 6),
        ("xhigh", ("low", "max"), "max", 5 / 6),
        ("low", ("low",), "low", 1),
        ("medium", (), None, 0.54),
        ("medium", None, None, 0.55),
    ],
)
def test_effort_is_the_nearest_declared_level_and_the_lower_on_a_tie(wanted, declared, level, fit):
    assert nearest_effort(wanted, declared) == level
    assert effort_fit(wanted, declared) == pytest.approx(fit)


def test_a_score_is_the_weighted_sum_less_the_shortfall():
    only = route("a", quality=0.7, latency=0.4, risk=0.1, efforts=("medium",))
    expected = 0.28 * 0.7 + 0.45 * 0.5 + 0.14 * 0.6 + 0.04 * 0.58 + 0.07 * 5 / 6 - 0.02 * 0.1
    score = plan(only).packages[0].choices[0].score
    assert score == pytest.approx(expected - 0.65 * 0.05, abs=1e-6)
