"""Is it here, and where? The scene prior, and the tools that are built on it."""
