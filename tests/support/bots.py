"""Scripting a model that uses tools."""

import json
from itertools import count

from botledger import Reply, ToolCall, Usage

_IDS = count()


def calls(*wanted, text="", native=None):
    """A reply that calls tools, each as (name, arguments). It costs a cent on a DIME route."""
    made = tuple(
        ToolCall(f"call-{next(_IDS)}", name, given if isinstance(given, str) else json.dumps(given))
        for name, given in wanted
    )
    return Reply(text, Usage(10, 100), tool_calls=made, native=native)


def results(call):
    """The tool results that a call shows the model, in order."""
    return [message for message in call.messages if message.role == "tool"]


def roles(call):
    return [message.role for message in call.messages]
