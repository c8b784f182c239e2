import sys

from netferry.cli import launch

sys.exit(launch())
