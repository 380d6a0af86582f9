"""What Second Life's viewer makes of a rigged mesh, as its published source has it."""
