"""Where the camera points: registration, its path, its canvases and its cuts."""
