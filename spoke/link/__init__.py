"""The spoke's end of the link: sending, pacing, and choosing the next part."""
