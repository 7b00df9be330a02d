"""Clips whose frames are stored one by one: arrays, folders of pictures and TIFF stacks."""
