import json
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

import anyio
import pytest
from anyio import from_thread
from jsonschema import validate

from botledger import BadInput, ToolContext, ToolError, tool


@dataclass
class Stay:
    city: str
    day: date


@dataclass
class Node:
    children: "list[Node]"


def book(stays: list[Stay], who: ToolContext, /, room: Literal["single", "twin"] = "twin"):
    """Book hotels."""
    return {"bot": who.bot, "year": stays[0].day.year, "room": room, "usd": Decimal("1.10")}


def test_arguments_arrive_typed_and_results_leave_as_json(context):
    made, arguments = tool(book), {"stays": [{"city": "Oslo", "day": "2027-03-01"}]}
    assert (made.spec.name, made.spec.description, made.writes) == ("book", "Book hotels.", True)
    assert list(made.spec.parameters["properties"]) == ["stays", "room"]
    assert "$ref" not in json.dumps(made.spec.parameters)
    validate(arguments, made.spec.parameters)
    said = anyio.run(made.run, arguments, context)
    assert said == '{"bot":"ann","year":2027,"room":"twin","usd":"1.10"}'


@pytest.mark.parametrize(
    "arguments", [{}, {"stays": [{"city": "Oslo", "day": "soon"}]}, {"stays": [], "who": "bob"}]
)
def test_arguments_that_do_not_convert_are_refused_before_approval(context, arguments):
    with pytest.raises(ToolError, match="argument"):
        tool(book).check(arguments, context)


def test_as_a_decorator_it_leaves_the_function_callable(context):
    @tool(writes=False, name="twice")
    async def double(n: Annotated[int, "Any number"]) -> str:
        return str(2 * n)

    assert double.spec.parameters["properties"]["n"]["description"] == "Any number"
    assert (double.spec.name, double.writes, anyio.run(double, 2)) == ("twice", False, "4")
    assert anyio.run(double.run, {"n": 2.0}, context) == "4"


def test_a_type_that_contains_itself_keeps_a_reference_that_resolves(context):
    def count(node: Node) -> int:
        return 1 + sum(map(count, node.children))

    arguments = {"node": {"children": [{"children": [{"children": []}]}]}}
    validate(arguments, tool(count).spec.parameters)
    assert anyio.run(tool(count).run, arguments, context) == "3"


def test_what_is_bound_is_hidden_from_the_model(context):
    class Mailer:
        def __call__(self, to: str, key: str) -> str:
            return f"{to} {key}"

    made = tool(partial(Mailer(), key="secret"))
    assert "key" not in str(made.spec)
    assert anyio.run(made.run, {"to": "bob"}, context) == "bob secret"
    with pytest.raises(ToolError):
        made.check({"to": "bob", "key": "other"}, context)


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_blocking_function_holds_up_neither_the_loop_nor_a_cancellation(context):
    returned, noticed = threading.Event(), threading.Event()

    def wait() -> None:
        returned.wait(10)
        try:
            from_thread.check_cancelled()
        except BaseException:
            noticed.set()

    with anyio.move_on_after(0.1) as scope:
        await tool(wait).run({}, context)
    returned.set()
    assert scope.cancelled_caught
    assert await anyio.to_thread.run_sync(noticed.wait, 10)


def untyped(x): ...
def starred(*x: int): ...
def opaque(x: threading.Thread): ...
def unresolved(x: "Missing"): ...  # noqa: F821
def yielding():
    yield


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (untyped, "x has no type"),
        (starred, "Name each parameter"),
        (opaque, "Thread"),
        (unresolved, "Missing"),
        (yielding, "yields"),
        (lambda: 1, "Pass name="),
        ("read_file", "Pass a function"),
    ],
)
def test_what_cannot_be_a_tool_is_told_why(function, why):
    with pytest.raises(BadInput, match=why):
        tool(function)
