import sys

from onetui.cli import main

sys.exit(main())
