"""glTF and VRM."""
