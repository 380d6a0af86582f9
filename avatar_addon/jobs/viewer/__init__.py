"""The page that plays an avatar in a browser, and its server."""
