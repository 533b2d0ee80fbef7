"""What the application needs from the outside. Each port has a suite in `botledger.testing`."""
