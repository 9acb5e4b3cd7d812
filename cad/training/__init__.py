"""Rebuilds the shipped models from labelled films. Needs the `train` extra."""
