"""The sidecar, in MPEG-V's vocabulary."""
