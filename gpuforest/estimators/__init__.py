"""The classifiers: their parameters, and a `fit` that calls the steps of their method."""
