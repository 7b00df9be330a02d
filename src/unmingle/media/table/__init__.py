"""Tables as people save them: their numbers, and the same file back with some cells changed."""
