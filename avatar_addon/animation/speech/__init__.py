"""Faces that speak and show feeling."""
