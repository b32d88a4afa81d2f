import base64
import itertools
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import fuzzydsl

LONG_NAME = "Температура теплоносителя на выходе из первого контура котельной установки"
SPECIAL_NAME_RULES = f"""
SYSTEM "<script>alert(1)</script>" "Котёл & <b>$x$</b>"
INPUT "{LONG_NAME}" [20, 180] UNIT "°C"
  "очень холодная, почти замёрзшая вода" = trapezoid(20, 20, 40, 100)
  "_hot $5^{{x$" = trapezoid(120, 150, 180, 180)
INPUT "price $a$ <img src=x>" [1000000, 9000000] UNIT "$" TERMS "</pre><script>", high
OUTPUT mode ONE OF "экономичный режим работы зимой", "$full$"
OUTPUT cost [0, 10] UNIT "$" TERMS low, high
# <script>in a comment</script>
IF "{LONG_NAME}" IS "очень холодная, почти замёрзшая вода" THEN mode IS "$full$" AND cost IS low
IF "{LONG_NAME}" IS "_hot $5^{{x$" AND "price $a$ <img src=x>" IS high
THEN mode IS "экономичный режим работы зимой" AND cost IS high
"""


class ParsedReport(HTMLParser):
    """The tags, URLs, text, table rows and SVG texts of an HTML report."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.urls, self.text, self.rows, self.image_texts = set(), [], "", [], {}
        self._is_in_cell = False
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        attribute_values = dict(attributes)
        self.tags.add(tag)
        self.urls += [attribute_values[key] for key in ("src", "href") if key in attribute_values]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._is_in_cell = True
        elif tag == "small":
            self.handle_data(" | ")
        elif tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attribute_values["src"].partition(",")[2]))
            self.image_texts[attribute_values["alt"]] = [node.text for node in svg.iterfind(".//{*}text")]

    def handle_endtag(self, tag):
        self._is_in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._is_in_cell:
            self.rows[-1][-1] += data

    def find_row(self, first_cell):
        return next(row for row in self.rows if row[0] == first_cell)


def find_text_collisions(figure):
    """Return the texts of `figure` that extend beyond it, and the pairs of texts that overlap."""
    canvas, text_extents = FigureCanvasAgg(figure), {}
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.filterwarnings("ignore", "Glyph")
        canvas.draw()
        figure.set_layout_engine("none")
        patch.setattr(
            Text, "draw", lambda text, renderer: text_extents.update({text: text.get_window_extent(renderer)})
        )
        canvas.draw()
    boxes = [
        (artist.get_text(), box.padded(-1))
        for artist, box in text_extents.items()
        if artist.get_visible() and artist.get_text()
    ]
    clipped_texts = [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    return clipped_texts + [
        (first_text, second_text)
        for (first_text, first_box), (second_text, second_box) in itertools.combinations(boxes, 2)
        if first_box.overlaps(second_box)
    ]


@pytest.fixture(scope="session")
def parse_report():
    return ParsedReport


@pytest.fixture(scope="session", name="find_text_collisions")
def find_text_collisions_fixture():
    return find_text_collisions


@pytest.fixture(scope="session")
def special_name_system():
    return fuzzydsl.parse(SPECIAL_NAME_RULES)


@pytest.fixture(scope="session")
def tipper(examples_directory):
    return fuzzydsl.load(examples_directory / "tipper.fuzzy")
