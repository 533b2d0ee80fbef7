import sys

from botledger.adapters.cli import main

sys.exit(main())
