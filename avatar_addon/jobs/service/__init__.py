"""The jobs that the message service gives its workers."""
