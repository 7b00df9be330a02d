"""Video files, through FFmpeg: read from any frame, written and joined."""
