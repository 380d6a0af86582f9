"""From the markers of an optical capture to a humanoid's motion."""
