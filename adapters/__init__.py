"""One package for each outside thing, and the composition root that wires them."""
