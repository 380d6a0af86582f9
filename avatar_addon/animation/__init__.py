"""Make and change clips."""
