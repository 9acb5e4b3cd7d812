"""The centre: API, archive and dashboard. `hub.workstation` is the reading window, and imports none of it."""
