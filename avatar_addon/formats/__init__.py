"""File formats, as bytes to and from the model. None needs Blender."""
