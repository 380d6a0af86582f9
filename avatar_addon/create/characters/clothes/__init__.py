"""The wardrobe: what each piece covers, its mesh and its textures."""
