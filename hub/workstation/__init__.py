"""The reading window. It reaches the hub over HTTPS alone."""
