"""From heat maps to the regions that a detector needs to see."""
