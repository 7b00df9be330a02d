"""Single pictures, read and written."""
