"""The workstation's Qt widgets. They show a `Desk` and call it, and hold no rules."""
