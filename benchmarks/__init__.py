"""Timings. Each module is a command: `python -m benchmarks.link --help`."""
