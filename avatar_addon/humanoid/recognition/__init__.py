"""Find the humanoid's roles among a rig's bones."""
