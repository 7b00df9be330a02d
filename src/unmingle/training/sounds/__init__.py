"""Generated songs and speech, from which the networks of `unmingle.audio` learn. No recording."""
