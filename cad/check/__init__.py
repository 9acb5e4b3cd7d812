"""The check of a film while the patient is still there: its view, its side and its positioning."""
