"""Generated sample data, and the tour."""
