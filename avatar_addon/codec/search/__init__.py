"""The encoder's choices. They may change freely, since no decoder depends on them."""
