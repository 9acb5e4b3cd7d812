"""The technologist's window. Its rules are in spoke.draft, spoke.day and spoke.station.desk, which need no Qt."""
