"""Fetching a published model, and keeping it as a GGUF file. Only the server's process does it."""

import logging
import os
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from botledger.adapters.local.models import PUBLISHED


def fetch(model: str) -> Path:
    """The model's GGUF file. Once it exists, the network is not used again."""
    name = f"{model.partition('/')[2]}-{PUBLISHED[model].revision[:8]}-Q8_0.gguf"
    path = user_cache_path("botledger", appauthor=False) / "models" / name
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():  # Another process may have made it while this one waited.
            _build(model, path)
    return path


def _build(model: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    from botledger.adapters.local.convert import convert

    published = PUBLISHED[model]
    print(f"Fetching {model} ({published.megabytes} MB), once.", file=sys.stderr)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    config, tokenizer, tensors = (
        # token=False: a key in the environment is never used unless a route asks for it.
        Path(hf_hub_download(model, name, revision=published.revision, token=False))
        for name in ("config.json", "tokenizer.json", "model.safetensors")
    )
    draft = path.with_suffix(".part")
    convert(config, tokenizer, tensors, draft)
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    draft.replace(path)
