"""What a humanoid is: its roles, how to recognise them, and its measures."""
