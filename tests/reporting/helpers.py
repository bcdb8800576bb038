import html
import re

MARKUP_LABELS = [
    "<script>document.title='x'</script>",
    "=1+1",
    r"$\bad{ 5% & #_|",
    "\u65e5\u672c \u00e9",
]


def extract_text(path):
    """Return the text of an HTML page or an SVG figure, with normalized whitespace."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))).split())
