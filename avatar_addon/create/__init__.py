"""Make avatars."""
