"""Mass detection: the stages, and the schemes that choose among them."""
