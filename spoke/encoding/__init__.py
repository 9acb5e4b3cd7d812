"""Turning originals into parts: compression, CAD and its regions, and documents."""
