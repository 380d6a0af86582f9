"""What an artist has set up with the VRM Add-on for Blender. It need not be installed."""
