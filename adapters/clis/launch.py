"""A call as a tool takes it: arguments, variables, files, and one text."""

import json
import os
import re
from collections.abc import Mapping

from attrs import frozen

from botledger.adapters.clis.readers.base import Job
from botledger.adapters.clis.spec import Cli, Mode
from botledger.application.ports.provider import Unbilled
from botledger.domain.call import Call
from botledger.domain.request import Message

MAX_ARGUMENT_BYTES = 120_000
"""Linux takes at most 128 KiB in one argument."""

_BLANK = re.compile(r"\{(prompt|prompt_file|folder|scratch|model|effort|ceiling)\}")
_MARKED = re.compile(r"\s*[-/!@#]")


@frozen
class Launch:
    argv: list[str]
    env: dict[str, str]
    stdin: bytes


def prompt(call: Call) -> str:
    """One text, since few tools take a system prompt apart and none takes a history."""
    *history, last = call.messages
    if last.role != "user":
        history, last = [*history, last], Message("user", "Go on.")
    parts = [f"<instructions>\n{call.system}\n</instructions>"] if call.system else []
    if history:
        turns = (f"<{message.role}>\n{message.text}\n</{message.role}>" for message in history)
        parts.append("\n".join(["<conversation_so_far>", *turns, "</conversation_so_far>"]))
    parts.append(last.text)
    if call.schema is not None:
        parts.append(f"Answer only with JSON that fits this schema: {json.dumps(call.schema)}")
    text = "\n\n".join(parts)
    # At the very start, these mark a flag, a slash command, a shell command or an attachment.
    return f"Task:\n{text}" if _MARKED.match(text) else text


def launch(
    cli: Cli, mode: Mode, program: str, env: Mapping[str, str], job: Job, chosen: Mapping[str, str]
) -> Launch:
    """`chosen` has the model, the effort and the ceiling, each only if there is one."""
    optional = {"model": cli.model, "effort": cli.effort, "ceiling": cli.ceiling}
    args = [*cli.args, *mode.args, *(arg for name in chosen for arg in optional[name])]
    blanks = {name for arg in args for name in _BLANK.findall(arg)}
    if "prompt" in blanks:
        _check_argument(cli, job.prompt)
    files = {**mode.files, "prompt.txt": job.prompt} if "prompt_file" in blanks else mode.files
    for name, text in files.items():
        (job.scratch / name).write_text(text, encoding="utf-8")
    values = {
        "prompt": job.prompt,
        "prompt_file": os.fspath(job.scratch / "prompt.txt"),
        "folder": job.folder,
        "scratch": os.fspath(job.scratch),
        **chosen,
    }

    def filled(text: str) -> str:
        return _BLANK.sub(lambda blank: values.get(blank[1], ""), text)

    return Launch(
        [program, *map(filled, args)],
        {**env, **{name: filled(value) for name, value in mode.env.items()}},
        b"" if blanks & {"prompt", "prompt_file"} else job.prompt.encode(),
    )


def _check_argument(cli: Cli, text: str) -> None:
    if (size := len(text.encode())) > MAX_ARGUMENT_BYTES:
        raise Unbilled(
            f"{cli.name} takes a task of at most {MAX_ARGUMENT_BYTES:,} bytes, and this one has "
            f"{size:,}. Shorten it, or put the text in a file and name that."
        )
    if "\0" in text:
        raise Unbilled(f"{cli.name} cannot take a task with a NUL character. Remove it.")
