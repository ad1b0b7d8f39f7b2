"""A bar chart of ratios."""

from collections.abc import Sequence
from typing import NamedTuple

LEFT, WIDTH, TOP, STEP = 150, 380, 44, 28


class Bar(NamedTuple):
    label: str
    ratio: float
    note: str


def chart(title: str, bars: Sequence[Bar]) -> str:
    scale, bottom = WIDTH / max(1, *(bar.ratio for bar in bars)), TOP + STEP * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {bottom + 28}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{title}</text>',
    ]
    for n, (label, ratio, note) in enumerate(bars):
        y = TOP + STEP * n
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{label}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.0f}" height="20" fill="#3b7dd8"/>',
            f'<text x="{LEFT + max(ratio, 1) * scale + 6:.0f}" y="{y + 14}">{ratio:.1f}x {note}</text>',
        ]
    parts += [
        f'<path d="M{LEFT + scale:.0f} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{LEFT + scale:.0f}" y="{bottom + 16}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
