"""The networks that separate real footage."""
