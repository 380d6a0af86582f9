"""The parts of an avatar that refer to its bones, shape keys and materials by name."""
