"""Fakes and contract suites. Their public face is `botledger.testing`."""
