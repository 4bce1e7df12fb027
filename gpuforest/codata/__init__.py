"""Co-data guided forests."""
