"""A Bot's private files: keeping, reading and searching them."""
