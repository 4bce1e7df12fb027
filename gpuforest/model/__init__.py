"""A fitted model: what it predicts, how sure it is, why, and its file."""
