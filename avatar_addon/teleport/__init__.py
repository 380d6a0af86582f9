"""Carry an avatar, or its look, to another world."""
