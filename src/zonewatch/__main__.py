"""`python -m zonewatch`."""

from zonewatch.daemon.cli.main import main

main()
