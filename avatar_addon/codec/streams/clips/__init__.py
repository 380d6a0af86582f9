"""The streams of the clips. docs/format-clips.md specifies them."""
