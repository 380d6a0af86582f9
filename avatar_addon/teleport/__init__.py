"""What an avatar is like, in terms that all worlds share."""
