"""The packages of a team: derived from the task, or taken from the caller's steps."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from attrs import evolve

from botledger.domain.errors import BadInput, suggest
from botledger.domain.proposal import Band
from botledger.domain.request import MAX_TEXT_CHARS, Request, Step
from botledger.domain.routing.objective import BAND_EFFORT
from botledger.domain.routing.reading import Reading, Requirement, read
from botledger.domain.routing.single import whole_task
from botledger.domain.routing.vocabulary import CATEGORIES
from botledger.domain.routing.work import Work

MAX_STEPS = 32
MAX_EXECUTIONS = 6

Graph = list[tuple[Work, str]]
"""Each package with its brief, after those that it depends on."""

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_CRITICALITY: dict[Band, float] = {"simple": 0.55, "balanced": 0.72, "complex": 0.86}

_ANALYSE = (
    "Set out the goal, the constraints, the risks and a short plan for those who will do the "
    "work. Do not do the work itself."
)
_VERIFY = (
    "Check the results of the earlier steps against the task. List each error, gap and "
    "contradiction with its correction, and say what you could not check."
)
_SYNTHESISE = (
    "Write the final answer to the whole task from the results of the earlier steps, in the "
    "language of the task. Apply any corrections, and do not mention the steps."
)


def team_graph(request: Request, reading: Reading) -> Graph:
    if request.steps:
        graph = _from_steps(request.steps)
    elif reading.band == "complex":
        graph = _derived(request.task, reading)
    else:
        graph = [(whole_task(request, reading), "")]
    ids = [work.id for work, _ in graph]
    for name in request.pins:
        if name not in ids:
            raise BadInput(f"A pin names the unknown package {name!r:.60}. {suggest(name, ids)}")
    return [
        (evolve(work, pin=request.pins.get(work.id) or work.pin or request.route), brief)
        for work, brief in graph
    ]


def _derived(task: str, reading: Reading) -> Graph:
    stage = Work(id="", text=task, category="reasoning", band="complex", effort="high")
    analysis = evolve(
        stage,
        id="analysis",
        stage="analysis",
        band="balanced",
        effort="medium",
        criticality=0.80,
        output_scale=0.55,
    )
    executions = _executions(task, reading)
    graph = [(analysis, _ANALYSE), *executions]
    after = tuple(work.id for work, _ in executions)
    if "check" in reading.tags:
        check = evolve(
            stage, id="verification", stage="verification", criticality=0.88, output_scale=0.70
        )
        graph.append((evolve(check, after=after), _VERIFY))
        after += (check.id,)
    synthesis = evolve(
        stage, id="synthesis", stage="synthesis", effort="xhigh", criticality=1.0, output_scale=1.30
    )
    return [*graph, (evolve(synthesis, after=after), _SYNTHESISE)]


def _executions(task: str, reading: Reading) -> Graph:
    """One for each requirement, or else for each kind of work that the task mentions."""
    if len(reading.requirements) > 1:
        return _by_requirement(reading.requirements, reading.category)
    kinds = [kind for kind in CATEGORIES if kind in reading.tags] or [reading.category]
    part = "Do the {} part of the task." if len(kinds) > 1 else "Do the task in full."
    return [
        (_execution(f"execution-{n}", task, kind, "complex", ("analysis",)), part.format(kind))
        for n, kind in enumerate(kinds, 1)
    ]


def _by_requirement(requirements: Sequence[Requirement], category: str) -> Graph:
    groups = [[one] for one in requirements[:MAX_EXECUTIONS]]
    groups[-1] += requirements[MAX_EXECUTIONS:]
    numbered = any(one.number is not None for one in requirements)
    ids: dict[int | None, str] = {}
    graph: Graph = []
    for n, group in enumerate(groups, 1):
        after = ["analysis"]
        for one in group:
            if one.after_step is not None and one.after_step in ids:
                after.append(ids[one.after_step])
            elif one.after_step is None and one.sequel and graph:
                after.append(graph[-1][0].id)
        text = "\n".join(one.text for one in group)
        own = read(text)
        # "Add a cache" names no category, but it is still part of a coding task.
        kind = category if own.category == "general" else own.category
        graph.append((_execution(f"execution-{n}", text, kind, own.band, after), text))
        ids[group[0].number if numbered else n] = f"execution-{n}"
    return graph


def _execution(name: str, text: str, category: str, band: Band, after: Sequence[str]) -> Work:
    return Work(
        id=name,
        text=text,
        category=category,
        band=band,
        effort=BAND_EFFORT[band],
        criticality=_CRITICALITY[band],
        output_scale=1.45 if band == "complex" else 1.0,
        after=tuple(dict.fromkeys(after)),
    )


def _from_steps(steps: Sequence[Step]) -> Graph:
    graph: Graph = []
    for step in _in_order(_by_id(steps)):
        own = read(step.task)
        work = _execution(step.id, step.task, own.category, own.band, step.after)
        graph.append((evolve(work, pin=step.route), step.task))
    return graph


def _by_id(steps: Sequence[Step]) -> dict[str, Step]:
    if len(steps) > MAX_STEPS:
        raise BadInput(f"A team may have at most {MAX_STEPS} steps, not {len(steps)}. Merge some.")
    by_id: dict[str, Step] = {}
    for step in steps:
        if not (isinstance(step.id, str) and _ID.fullmatch(step.id)):
            raise BadInput(
                f"A step's id must be 1 to 40 letters, digits, _ or -, not {step.id!r:.60}."
            )
        if step.id in by_id:
            raise BadInput(f"Two steps have the id {step.id!r}. Rename one.")
        if not isinstance(step.task, str) or not step.task.strip():
            raise BadInput(f"Step {step.id!r} has no task. Say what it should do.")
        if isinstance(step.after, str):
            raise BadInput(f"Step {step.id!r}: after must be a list of ids, not one text.")
        by_id[step.id] = step
    if sum(len(step.task) for step in steps) > MAX_TEXT_CHARS:
        raise BadInput(f"The steps may have at most {MAX_TEXT_CHARS:,} characters. Shorten them.")
    return by_id


def _in_order(steps: dict[str, Step]) -> list[Step]:
    """Each step after those that it depends on, and otherwise as the caller wrote them."""
    for step in steps.values():
        for name in step.after:
            if name not in steps:
                raise BadInput(
                    f"Step {step.id!r} comes after the unknown step {name!r:.60}. "
                    f"{suggest(str(name), steps)}"
                )
    try:
        TopologicalSorter({name: step.after for name, step in steps.items()}).prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise BadInput(f"The steps form a cycle: {cycle}. Remove one dependency.") from None
    ordered: dict[str, Step] = {}
    while len(ordered) < len(steps):
        waiting = (step for step in steps.values() if step.id not in ordered)
        ready = next(step for step in waiting if ordered.keys() >= set(step.after))
        ordered[ready.id] = ready
    return list(ordered.values())
