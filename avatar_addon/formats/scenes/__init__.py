"""Any XML scene in an MP4: its arrays go to the coders, and the rest of its text stays as it is."""
