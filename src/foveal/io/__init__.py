"""Files to pixel arrays, labels and saved arrays."""
