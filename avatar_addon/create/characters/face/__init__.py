"""The skin, the eyes, the mouth, beards and glasses."""
