"""The workstation's connection to the hub, and its copies of cases."""
