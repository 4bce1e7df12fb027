"""From what users pass to `fit` and `predict`, to byte codes and class numbers."""
