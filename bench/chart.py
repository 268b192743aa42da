"""Draws the headline figures as an SVG of small bar charts."""

from html import escape

from .figures import GATE, Figure, number

COLUMNS, PANEL_WIDTH, MARGIN = 2, 420, 20
HEADING, ROW, LABEL_WIDTH, BAR_WIDTH = 46, 22, 74, 260
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 14px; font-weight: 600 } .note { fill: #59636e } .name { text-anchor: end }
.ours { fill: #0969da } .theirs { fill: #afb8c1 } .spread { stroke: #1f2328 }
"""


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def panel(figure: Figure) -> list[str]:
    medians = figure.medians()
    scale = BAR_WIDTH / (max(max(figure.samples[name]) for name in medians) or 1)
    direction = "less" if figure.lower_is_better else "more"
    parts = [text(0, 14, figure.title, "title"), text(0, 32, f"{figure.unit}; {direction} is better", "note")]
    for row, name in enumerate(sorted(medians, key=lambda name: medians[name], reverse=not figure.lower_is_better)):
        y, style = HEADING + row * ROW, "ours" if name == GATE else "theirs"
        least, middle, most = (
            max(value, 0) * scale for value in (min(figure.samples[name]), medians[name], max(figure.samples[name]))
        )
        parts += [
            text(LABEL_WIDTH - 8, y + 12, name, "name"),
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{middle:.1f}" height="16" rx="2" class="{style}"/>',
            f'<path d="M{LABEL_WIDTH + least:.1f} {y + 8}H{LABEL_WIDTH + most:.1f}" class="spread"/>',
            text(LABEL_WIDTH + most + 6, y + 12, number(medians[name])),
        ]
    return parts


def draw(figures: list[Figure]) -> str:
    shown = [figure for figure in figures if figure.charted and figure.medians()]
    parts, top = [], MARGIN
    for start in range(0, len(shown), COLUMNS):
        line = shown[start : start + COLUMNS]
        for column, figure in enumerate(line):
            parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {top})">', *panel(figure), "</g>"]
        top += HEADING + ROW * max(len(figure.medians()) for figure in line) + MARGIN
    parts.append(text(MARGIN, top + 6, "Bars are medians; lines run from the least round to the greatest.", "note"))
    width, height = 2 * MARGIN + COLUMNS * PANEL_WIDTH, top + MARGIN
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">',
        "<title>snigate beside other proxies</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    return "\n".join([*head, *parts, "</svg>", ""])
