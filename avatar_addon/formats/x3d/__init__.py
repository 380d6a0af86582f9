"""X3D, and the H-Anim humanoids in it."""
