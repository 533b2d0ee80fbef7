"""Work that a vendor's coding CLI does: its terms, its changes and its subscription."""
