"""One declaration for each thing that a user asks for. `../command.py` gives their shape."""
