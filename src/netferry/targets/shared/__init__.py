"""What more than one target needs."""
