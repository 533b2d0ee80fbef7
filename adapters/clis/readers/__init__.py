"""One small parser for each kind of output. None starts a process or decides what is billed."""
