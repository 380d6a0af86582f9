"""What all commands share: open, adapt and write."""
