"""Give an avatar another world's conventions."""
