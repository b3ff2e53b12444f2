"""Numerical building blocks that both halves need."""
