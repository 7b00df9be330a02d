"""Drawing what was found on a small copy of each frame. Nothing here touches a file."""
