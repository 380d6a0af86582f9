"""Fewer materials, and smaller textures."""
