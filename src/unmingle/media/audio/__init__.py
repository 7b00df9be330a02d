"""Sound files and the sound tracks of videos, read and written."""
