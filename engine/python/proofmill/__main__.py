import sys

from proofmill.cli import main

sys.exit(main())
