"""Every colour of every view, by the role that it plays.

A painter blends a role's colour into the page's own paper or ink, so one palette serves light and
dark themes. The hues are Okabe and Ito's, which stay apart for colour-blind readers.
"""

BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, YELLOW, GREY = "#56B4E9", "#D55E00", "#F0E442", "#8A8A8A"

ROLES = {
    # In a browser these two come from the page's theme; a saved picture uses the values here.
    "ink": "#1A1A1A",
    "paper": "#FFFFFF",
    "muted": GREY,
    "accent": BLUE,
    "alert": VERMILION,
    "good": GREEN,
    "host": ORANGE,
    "device": BLUE,
    "series0": BLUE,
    "series1": ORANGE,
    "series2": GREEN,
    "series3": PINK,
    "series4": SKY,
    "series5": YELLOW,
    "series6": VERMILION,
    "series7": GREY,
}

TEXT_STRENGTH = 0.68  # coloured text is blended with ink, to be legible on either paper


def series(number: int) -> str:
    """The role of the `number`-th of several like things, such as channels or lanes.

    >>> series(1), series(9)
    ('series1', 'series1')
    """
    return f"series{number % 8}"
