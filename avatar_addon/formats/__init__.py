"""Files that need no Blender: the MP4, its scene graph, and the sidecar."""
