"""Make hair, skirts, tails, ears and ribbons swing."""
