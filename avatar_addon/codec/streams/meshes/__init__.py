"""The streams of the meshes. docs/format-meshes.md specifies them."""
