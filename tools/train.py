"""What `mim train mmcamo` runs."""

import sys

from mmcamo.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
