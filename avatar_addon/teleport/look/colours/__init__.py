"""The colours of a look: where they lie on an avatar, what they measure, and painting them anew."""
