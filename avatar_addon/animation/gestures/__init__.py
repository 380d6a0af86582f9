"""Gestures that belong to no body, and the plain skeleton on which they are played before they are retargeted."""
