"""What encoder and decoder share. Each stream is one function that runs both ways."""
