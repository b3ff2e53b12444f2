"""Naming an object from several views."""
