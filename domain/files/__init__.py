"""The rules of a Bot's private files."""
