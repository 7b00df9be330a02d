"""One job applied to many inputs, each into a folder of its own."""
