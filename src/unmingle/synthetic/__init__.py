"""Generated video with known ground truth, for the demo, the tests and training."""

from unmingle.synthetic.street import LabelledFrame, Street

__all__ = ["LabelledFrame", "Street"]
