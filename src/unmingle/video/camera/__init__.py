"""Where the camera points: registration, stabilisation and shot boundaries."""
