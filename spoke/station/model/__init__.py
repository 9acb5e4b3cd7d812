"""What the station shows and does, with no Qt."""
