"""`python -m imrag`, which is what `accelerate launch -m imrag` runs."""

import sys
from importlib import import_module

if __name__ == "__main__":
    sys.exit(import_module("imrag.experiments.cli").main())
