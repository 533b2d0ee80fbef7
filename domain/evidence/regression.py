"""The two least-squares fits that learning needs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import sqrt

from botledger.domain.evidence.features import Features

MAX_ROUNDS = 30
CONVERGED = 1e-3
EASE_SHRINKAGE = 0.25
RIDGE_PASSES = 3
WEIGHT_UNIT = 1e-4

Weights = dict[str, int]
"""A word's effect, in `WEIGHT_UNIT`s."""


def skill_and_ease(tasks: Sequence[Mapping[str, float]]) -> tuple[dict[str, float], list[float]]:
    """Split each score into the model's skill and the task's ease.

    A plain mean would punish a model for having been given the hard tasks.
    """
    taken = defaultdict[str, list[tuple[int, float]]](list)
    for number, scores in enumerate(tasks):
        for model, score in scores.items():
            taken[model].append((number, score))
    skill: dict[str, float] = {}
    ease = [0.0] * len(tasks)
    for _ in range(MAX_ROUNDS):
        before = skill
        skill = {
            model: sum(score - ease[number] for number, score in scores) / len(scores)
            for model, scores in taken.items()
        }
        if before and all(abs(skill[model] - before[model]) < CONVERGED for model in skill):
            break
        ease = [
            (sum(scores.values()) - sum(map(skill.__getitem__, scores)))
            / (len(scores) + EASE_SHRINKAGE)
            for scores in tasks
        ]
    return skill, ease


def ridge(
    examples: Sequence[tuple[Features, float]], vocabulary: Collection[str], penalty: float
) -> Weights:
    """Ridge regression on word sets of unit length, by dual coordinate ascent.

    Prompts from one template tug the same weights to and fro, so the result is the mean over the
    last pass, rather than where that pass happened to end.
    """
    weights = dict.fromkeys(vocabulary, 0.0)
    known = [[word for word in words if word in weights] for words, _ in examples]
    duals = [0.0] * len(examples)
    steps = duals.copy()
    for _ in range(RIDGE_PASSES):
        for number, (words, target) in enumerate(examples):
            length = sqrt(len(words))
            predicted = sum(map(weights.__getitem__, known[number])) / length
            step = (target - predicted - penalty * duals[number]) / (1 + penalty)
            duals[number] += step
            steps[number] = step = step / length
            for word in known[number]:
                weights[word] += step
    for number, step in enumerate(steps):
        not_yet_taken = step * number / len(steps)
        for word in known[number]:
            weights[word] -= not_yet_taken
    return {word: units for word, w in weights.items() if (units := round(w / WEIGHT_UNIT))}


def predict(weights: Weights, words: Features) -> float:
    return WEIGHT_UNIT * sum(filter(None, map(weights.get, words))) / sqrt(len(words))
