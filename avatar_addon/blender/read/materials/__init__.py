"""From node trees to factors and maps."""
