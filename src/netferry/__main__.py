import sys

from netferry.cli import main

sys.exit(main())
