"""What a case is: its events, its states, its patient, and the rules for changing it."""
