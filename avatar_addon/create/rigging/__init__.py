"""Give a bare humanoid mesh a skeleton and weights."""
