"""`python -m infini` is the `infiniops` command."""

import sys

from infini.cli import main

sys.exit(main())
