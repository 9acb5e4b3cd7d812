"""What an admin runs or is told: backups, imports, exports and alerts."""
