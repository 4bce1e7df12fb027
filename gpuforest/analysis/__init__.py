"""Questions that are answered by fitting a model many times. Only its public methods are used."""
