"""From pixels to where the object is."""
