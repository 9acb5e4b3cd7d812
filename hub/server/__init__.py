"""The running server: the application, its routes, the link and monitoring."""
