"""Use cases, written against ports. Nothing here knows a vendor or a database."""
