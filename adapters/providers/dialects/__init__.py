"""Wire dialects: how each API spells a request, a reply and its usage. Nothing here does I/O."""
