"""What `mim test mmcamo` runs."""

import sys

from mmcamo.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
