"""Steps that make an avatar lighter, and keep its look."""
