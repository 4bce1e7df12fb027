"""The steps of a fit. Each is a function from records to a record."""
