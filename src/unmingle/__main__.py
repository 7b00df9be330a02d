"""``python -m unmingle``."""

import sys

from unmingle.cli import main

if __name__ == "__main__":
    sys.exit(main())
