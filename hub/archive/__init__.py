"""Stored parts: their verification, and the folder or bucket that holds them."""
