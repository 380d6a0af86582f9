"""VRM 0.x and 1.0, and VRM animation, as extensions of glTF. The model has them in the terms of 1.0."""
