"""Tables that users supply: lesions, marks and outcomes."""
