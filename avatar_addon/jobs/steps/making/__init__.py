"""Steps that make an avatar into another: rigged, dressed, with a face, a look or a world's conventions."""
