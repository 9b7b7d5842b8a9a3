"""The jobs that the command and the library share."""
