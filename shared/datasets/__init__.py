"""Tables that users supply, such as lesions, marks and outcomes."""
