"""From a scene to an avatar. The scene is left as it was."""
