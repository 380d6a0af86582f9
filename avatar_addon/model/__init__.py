"""The avatar as arrays, how it is posed, and how two avatars are compared."""
