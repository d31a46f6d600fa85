"""Where the reference data lies."""

import os
import sys
from pathlib import Path


def reference_data() -> Path:
    folder = os.environ.get("OMT_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        sys.exit("Skipped: OMT_REFERENCE_DATA does not name the folder of reference data.")
    return Path(folder).resolve()
