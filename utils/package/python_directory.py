"""Prints where below a prefix this Python looks for modules, or fails if it does not look there."""

import site
import sys
from pathlib import Path

prefix = Path(sys.argv[1])
places = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
print(next(place.relative_to(prefix) for place in places if place.parents[2] == prefix))
