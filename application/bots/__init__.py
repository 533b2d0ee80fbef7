"""Persistent Bots.

A Bot's turn is a Task, and each of its model calls and writes is an Attempt. `turn` goes from step
to step, with `asking` for the model's part and `acting` for the tools'. Every step follows from the
conversation as the log has it, so a turn that waits holds nothing, and any process can resume it.
"""
