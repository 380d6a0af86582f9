"""The avatar file."""
