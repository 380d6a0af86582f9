"""Jobs that compare an avatar with something, and change nothing."""
