"""From an avatar to a scene."""
