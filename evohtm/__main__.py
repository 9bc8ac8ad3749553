import sys

from evohtm.cli import main

sys.exit(main())
