"""Pictures and videos of an avatar."""
