"""From the scores of single pixels to clean masks and soft edges."""
