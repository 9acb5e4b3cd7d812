"""The event log, what readers ask of it, and the statistics that are kept from it."""
