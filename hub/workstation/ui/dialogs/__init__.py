"""The workstation's dialogs. One shows at a time, and it closes when another case is opened."""
