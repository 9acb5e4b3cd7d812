"""The `telemammo spoke` commands."""
