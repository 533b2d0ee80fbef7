"""Models behind HTTP APIs.

`dialects` say what goes on the wire, and do no I/O. `transport` owns the connections. `http` joins
the two into a provider. `presets` are the vendors, as rows, and `catalogue` has their prices.
"""
