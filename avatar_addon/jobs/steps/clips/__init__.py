"""Steps that choose, add and finish clips."""
