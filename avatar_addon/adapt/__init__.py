"""Steps that make an avatar lighter. Each returns a new avatar."""
