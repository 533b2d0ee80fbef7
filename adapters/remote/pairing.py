"""The pairing file, which an agent writes and a ledger reads."""

import json
import os
import re

import attrs

from botledger.adapters.files import read_text, structure
from botledger.application.ports.computer import Link, Pairing
from botledger.domain.errors import BadInput

FORMAT = "botledger-pairing-1"
MAX_BYTES = 2**18
TOKEN = re.compile(r"[!-~]{32,256}")
HOST = re.compile(r"([\w-]{1,63}\.){0,20}[\w-]{1,63}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+", re.ASCII)


def dumps(link: Link) -> str:
    fields = {"format": FORMAT, **attrs.asdict(link.pairing), "token": link.token}
    return json.dumps(fields, indent=2) + "\n"


def read(path: str | os.PathLike[str]) -> Link:
    remedy = "Use the pairing.json that `botledger agent init` wrote."
    try:
        fields = json.loads(read_text(path, max_bytes=MAX_BYTES))
    except (json.JSONDecodeError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise BadInput(f"{path} is not a pairing file. {remedy}")
    token = fields.pop("token", None)
    try:
        pairing = structure(fields, Pairing)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    sound = {
        "token": isinstance(token, str) and TOKEN.fullmatch(token),
        "host": HOST.fullmatch(pairing.host),
        "port": 0 < pairing.port < 2**16,
        "fingerprint": re.fullmatch("[0-9a-f]{64}", pairing.fingerprint),
    }
    for name, good in sound.items():
        if not good:
            raise BadInput(f"The {name} in {path} is not valid. {remedy}")
    return Link(pairing, token)
