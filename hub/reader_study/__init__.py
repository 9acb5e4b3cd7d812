"""Measuring whether the system helps: recall agreement and reader studies."""
