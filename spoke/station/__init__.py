"""The technologist's window. Its rules are in `model`, which needs no Qt, and its widgets in `ui`."""
