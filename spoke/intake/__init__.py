"""Taking images into cases: chosen files, automatic routing, and the tray for those that need a person."""
