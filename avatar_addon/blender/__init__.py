"""Blender data to and from the model. Main thread only."""
