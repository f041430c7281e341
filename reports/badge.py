"""The certificate as an SVG badge."""

from statecert.reports.certificate import Certificate
from statecert.reports.templating import render

_CHARACTER_WIDTH = 6.2
"""On average. The text is stretched to fit, since fonts differ."""
_PADDING = 7


def badge(certificate: Certificate) -> str:
    """It names the suites, so that one suite cannot pass for all."""
    names = (f"{name} (not bundled)" if name in certificate.other_suites else name for name in certificate.suites)
    texts = {
        "#3b4350": "statecert",
        "#17703a": f"{certificate.level}: {', '.join(names)}",
        "#586474": "self-attested",
    }
    parts, left = [], 0
    for colour, text in texts.items():
        length = round(len(text) * _CHARACTER_WIDTH)
        parts.append({"text": text, "colour": colour, "left": left, "length": length})
        left += length + 2 * _PADDING
    return render("badge.svg.j2", parts=parts, width=left, padding=_PADDING, title=" | ".join(texts.values()))
