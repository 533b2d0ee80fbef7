from itertools import combinations, product
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from botledger.domain.routing.assignment import Assignment, Option, assign

HAND_OFF = 15


def random_problem(seed):
    """Narrow ranges make ties, so that the later criteria get to decide."""
    random = Random(seed)
    packages, routes = random.randint(1, 6), random.randint(1, 4)
    scores, money = random.choice([1, 4, 20]), random.choice([1, 5, 50])
    shortfalls = random.choice([[0], [0, 0, 0, 1, 2, 7], [0, 1, 2, 3]])
    options = [
        [
            Option(
                route,
                random.choice(shortfalls),
                5 * random.randint(-scores, scores),
                random.randint(0, money),
                random.randint(0, money),
            )
            for route in random.sample(range(routes), max(1, routes - random.randint(0, 1)))
        ]
        for _ in range(packages)
    ]
    density = random.random()
    edges = [pair for pair in combinations(range(packages), 2) if random.random() < density]
    return options, edges, random.randint(0, money * packages * 2 // 3)


def rank(plan, edges, cheapest):
    switches = sum(plan[a].route != plan[b].route for a, b in edges)
    loss = HAND_OFF * switches - sum(option.score for option in plan)
    cost = sum(option.cost for option in plan)
    return (
        sum(option.shortfall > 0 for option in plan),
        sum(option.shortfall for option in plan),
        *((cost, loss) if cheapest else (loss, cost)),
        switches,
        tuple(option.route for option in plan),
    )


def brute_force(options, edges, budget, cheapest):
    """Every plan that fits, by its routes, with its rank."""
    return {
        tuple(option.route for option in plan): rank(plan, edges, cheapest)
        for plan in product(*options)
        if budget is None or sum(option.hold for option in plan) <= budget
    }


@settings(max_examples=600)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_the_assignment_equals_brute_force(seed, budgeted, cheapest):
    options, edges, budget = random_problem(seed)
    budget = budget if budgeted else None
    plans = brute_force(options, edges, budget, cheapest)
    found = assign(options, edges, hand_off=HAND_OFF, budget=budget, cheapest=cheapest)
    assert found == (Assignment(min(plans, key=plans.get), 0) if plans else None)


def test_a_search_cut_short_still_fits_and_its_gap_is_a_true_bound():
    beaten = 0
    for seed in range(1500):
        options, edges, budget = random_problem(seed)
        budget, cheapest = budget if seed % 2 else None, seed % 3 == 0
        if not (plans := brute_force(options, edges, budget, cheapest)):
            continue
        terms = {"hand_off": HAND_OFF, "budget": budget, "cheapest": cheapest}
        for work_limit in (0, 80, 160):
            found = assign(options, edges, **terms, work_limit=work_limit)
            ours, best = plans[found.routes], min(plans.values())
            assert ours[:2] == best[:2]
            assert ours[2] - best[2] <= found.gap
            assert found.gap > 0 or ours == best
            beaten += ours != best
    assert beaten > 10, "the limit must really cost some plans, or this proves nothing"


def test_a_route_that_is_best_for_no_package_can_still_be_best_for_the_plan():
    first = [Option(0, 0, 100, 1, 1), Option(2, 0, 95, 1, 1)]
    second = [Option(1, 0, 100, 1, 1), Option(2, 0, 95, 1, 1)]
    assert assign([first, second], [(0, 1)], hand_off=HAND_OFF).routes == (2, 2)
    assert assign([first, second], [], hand_off=HAND_OFF).routes == (0, 1)
