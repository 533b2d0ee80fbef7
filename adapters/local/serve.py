"""The program that runs llama.cpp for one owning process.

It reads a `Spec` as one line of JSON, and answers with one line: its URL and key, or an error.
It exits when standard input closes, so it cannot outlive its owner, however that dies.
"""

import json
import os
import secrets
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from botledger.adapters.local.models import PUBLISHED, Spec
from botledger.adapters.local.weights import fetch


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # What Ctrl-C means is the owner's decision.
    spec = Spec(**json.loads(sys.stdin.readline()))
    watcher = threading.Thread(target=_exit_with_owner, daemon=True)
    watcher.start()
    answers = os.fdopen(os.dup(1), "w")
    _silence(1)

    def answer(**fields: str) -> None:
        print(json.dumps(fields), file=answers, flush=True)

    try:
        path = fetch(spec.model) if spec.model in PUBLISHED else Path(spec.model)
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")[:300]
        answer(
            error=f"Cannot fetch {spec.model}: {cause}. Check the network and the free disk "
            "space, or give the path of a GGUF file as the route's model."
        )
    else:
        _silence(2)
        key = secrets.token_urlsafe(32)
        try:
            server = _start(spec, path, key)
        except Exception as error:
            answer(
                error=f"llama.cpp cannot load {path}: {str(error).rstrip('.')}. "
                "Check that it is a whole GGUF chat model that fits in memory."
            )
        else:
            answer(url=server.listening_address, key=key)
    watcher.join()


def _exit_with_owner() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _start(spec: Spec, path: Path, key: str) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {spec.model}
    params.api_keys = [key]  # Otherwise any local user, or web page, could use the port.
    params.ui = False
    params.endpoint_slots = False
    params.endpoint_metrics = True
    params.n_ctx = spec.context_tokens
    params.cache_ram_mib = 512  # Earlier prompts may otherwise take 8 GiB.
    if spec.threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = spec.threads
    if spec.model in PUBLISHED:
        params.chat_template = Path(__file__).with_name("smollm2.jinja").read_text("utf-8")
        # Always take the likeliest token, with a nudge against loops. A stronger penalty would
        # also corrupt text that the model is asked to copy.
        params.sampling.temp = 0
        params.sampling.penalty_repeat = 1.05
        params.sampling.penalty_last_n = 256
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
