"""`python -m omnitok`."""

import sys

from omnitok.cli import main

sys.exit(main())
