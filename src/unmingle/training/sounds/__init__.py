"""Generated songs and speech, and the training of the networks that find a voice.

`score` composes, `voices` and `instruments` perform with the oscillators of `synthesis`, `scene`
mixes, and `train` learns from the mixes. The ranges of the random draws are not measurements. They
are meant to be wider than real sound, so that the networks cannot rely on any one value.

Pitches and intervals are in MIDI semitones, levels in dB, and times in ticks, unless a name or a
comment says otherwise. A seed fixes every draw, so a change in their order changes the scenes.
"""
