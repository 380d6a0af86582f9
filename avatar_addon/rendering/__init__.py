"""Pictures of an avatar, and its surface as texels: one rasteriser and one shader, with no Blender."""
