"""Foreground from the motion that the camera does not explain."""
