"""What a model is shown of a tool's output.

An output is trimmed once, as it arrives, and never again: rewriting what was already sent would
lose the provider's prompt cache, which costs more than any trim saves. `policy` gives the order of
the stages. Whatever they leave out is marked with the call of `recall_output` that returns it.
"""
