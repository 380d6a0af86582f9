"""Play one humanoid's clips on another."""
