"""The root command, the demo, its phantom exam and its line emulator."""
