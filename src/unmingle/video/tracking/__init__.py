"""The objects in masks."""
