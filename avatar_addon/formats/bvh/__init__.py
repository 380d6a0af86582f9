"""Biovision's motion files. They are Y up, and state no unit."""
