"""The spoke's background work: its threads, the retention of originals, and bundles."""
