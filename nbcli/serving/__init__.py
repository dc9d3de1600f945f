"""Using a model elsewhere: a stream, a server and exports."""
