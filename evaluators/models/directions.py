"""The words, letters and arrows in which people write the moves of a grid."""

from evaluators.models.spaces import ARROWS, COMPASS

WORDS = {"up": "N", "down": "S", "left": "W", "right": "E"}
WORDS |= {word: move for move, word in COMPASS.items()}
SIGNS = dict(zip("nsweudlr^v<>", "NSWE" * 3, strict=True))
SIGNS |= {arrow: move for move, arrow in ARROWS.items()}


def move_of(word: str) -> str | None:
    """Return the compass letter of a direction's name, letter or arrow."""
    return WORDS.get(word) or SIGNS.get(word)
