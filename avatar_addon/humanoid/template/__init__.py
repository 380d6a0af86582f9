"""The head and body on which everything is known, and their fitting to any avatar."""
