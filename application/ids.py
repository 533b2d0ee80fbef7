"""Ids that sort by the time of their making, which keeps the store's indexes append-only."""

import os
import time

ID_LENGTH = 24


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{os.urandom(6).hex()}"[:ID_LENGTH]
