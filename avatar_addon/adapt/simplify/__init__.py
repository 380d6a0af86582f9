"""Fewer triangles, judged with the avatar moving."""
