"""A prompt as a bounded set of words. Features are the user's text, and erasable like it."""

import re
from math import log2
from unicodedata import normalize

Features = tuple[str, ...]

HEAD_CHARS, TAIL_CHARS = 600, 200
"""A long prompt says what it wants at one end or the other. The middle is material."""

STEM_CHARS = 6

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han.
_TOKEN = re.compile(rf"[^\W\d_{_UNSPACED}]+|\d+|[^\s\x00-\x1f\ud800-\udfff]")


def features(prompt: str) -> Features:
    """Word stems, signs, the shapes of numbers and the length's class, each once."""
    size = f"length {int(2 * log2(len(prompt) + 1))}"
    if len(prompt) > HEAD_CHARS + TAIL_CHARS:
        prompt = f"{prompt[:HEAD_CHARS]} {prompt[-TAIL_CHARS:]}"
    stems = {
        "0" * min(len(token), 4) if token.isdigit() else token[:STEM_CHARS]
        for token in _TOKEN.findall(normalize("NFKC", prompt).lower())
    }
    return size, *sorted(stems)
