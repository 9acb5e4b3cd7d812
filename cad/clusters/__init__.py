"""Detection of clustered microcalcifications."""
