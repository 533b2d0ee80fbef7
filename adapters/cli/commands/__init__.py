"""One module for each group of commands. `registry` says which is where."""
