"""A LangGraph graph of one node, on SQLite in WAL, with each checkpoint saved before it goes on."""

import asyncio
from typing import TypedDict
from uuid import uuid4

import timing
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from timing import CROWD, LINE, measure, measure_blocking


class State(TypedDict, total=False):
    prompt: str
    answer: str


def node(state):
    return {"answer": "ok"}


async def async_node(state):
    return {"answer": "ok"}


def graph(action, saver):
    return StateGraph(State).add_node("call", action).add_edge(START, "call").compile(saver)


def task(prompt):
    thread = {"configurable": {"thread_id": uuid4().hex}}
    return {"input": {"prompt": prompt}, "config": thread, "durability": "sync"}


def blocking():
    with SqliteSaver.from_conn_string("blocking.db") as saver:
        compiled = graph(node, saver)

        def run(prompt):
            assert compiled.invoke(**task(prompt))["answer"] == "ok"

        measure_blocking("lifecycle/blocking", run, LINE)
        measure_blocking("crowd of lifecycles/blocking", run, LINE, CROWD)


async def main():
    async with AsyncSqliteSaver.from_conn_string("async.db") as saver:
        compiled = graph(async_node, saver)

        async def run(prompt):
            assert (await compiled.ainvoke(**task(prompt)))["answer"] == "ok"

        await measure("lifecycle/async", run, LINE)
        await measure("crowd of lifecycles/async", run, LINE, CROWD)


blocking()
asyncio.run(main())
timing.report()
