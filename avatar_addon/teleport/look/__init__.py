"""Describe how an avatar looks, and give that look to another."""
