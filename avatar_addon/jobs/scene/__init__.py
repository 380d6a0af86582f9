"""Jobs on the avatar of Blender's open scene."""
