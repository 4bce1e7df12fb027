"""Files and URLs as tables."""
