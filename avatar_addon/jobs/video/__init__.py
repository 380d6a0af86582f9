"""What previews, sprites and messages share."""
