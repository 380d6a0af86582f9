"""The message service: a library that artists fill, a composer for phones, and links to videos."""
