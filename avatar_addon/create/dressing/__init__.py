"""Fit garments, hair and accessories to a humanoid."""
