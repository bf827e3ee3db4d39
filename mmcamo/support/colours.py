"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

Colour = tuple[int, int, int]  # RGB

BLACK = (0, 0, 0)
ORANGE = (230, 159, 0)
SKY_BLUE = (86, 180, 233)
GREEN = (0, 158, 115)
YELLOW = (240, 228, 66)
BLUE = (0, 114, 178)
VERMILION = (213, 94, 0)
PURPLE = (204, 121, 167)

# For objects on a photo, where light colours show best.
COLOURS: list[Colour] = [YELLOW, SKY_BLUE, VERMILION, GREEN, PURPLE, BLUE]
# For the lines of a chart on white, as Matplotlib takes them.
LINE_COLOURS = [f"#{bytes(colour).hex()}" for colour in (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY_BLUE, BLACK)]
