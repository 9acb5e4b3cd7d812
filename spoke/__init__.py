"""The clinic: sources, outbox and sender."""
