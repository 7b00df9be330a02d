"""The live form: separation of frames that arrive one at a time, without look-ahead."""
