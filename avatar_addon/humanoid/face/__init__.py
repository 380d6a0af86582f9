"""What a face can show: from its own keys, from its jaw, or from keys that are made for it."""
