"""Entry point of `python -m homeact.ros`."""

import sys

from homeact.ros.main import main

sys.exit(main())
