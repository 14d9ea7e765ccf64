"""`python -m c10d.torch` builds the C++ layer ahead of its first use, and prints where it is."""

import sys

from ._build import BuildError, build

try:
    print(build())
except BuildError as error:
    sys.exit(f"c10d.torch: {error}")
