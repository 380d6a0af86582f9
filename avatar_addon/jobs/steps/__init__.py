"""Everything that changes an avatar between reading and writing it: a file for each step, and their runner."""
