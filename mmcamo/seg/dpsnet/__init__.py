"""DPS-Net: one file for each block of the paper, and the head that joins them."""
