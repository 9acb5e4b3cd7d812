"""What the spoke keeps on disk: cases, outbox, jobs, originals and its own state."""
