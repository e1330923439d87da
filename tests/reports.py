"""Reading a report back, as its reader would see it."""

import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source = Path(path).read_text("utf-8")
        self.tags, self.tables, self.images, self.cautions = [], [], [], []
        self._texts, self._open = [], ""
        self.feed(self.source)
        self.text = re.sub(r"\s+", " ", "".join(self._texts))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._open = tag
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
        elif tag == "img":
            content = dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            self.images.append(ElementTree.fromstring(b64decode(content, validate=True)))

    def handle_endtag(self, tag):
        self._open = ""

    def handle_data(self, data):
        if self._open in ("td", "th"):
            self.tables[-1][-1][-1] += data
        elif self._open == "li":
            self.cautions.append(data)
        if self._open != "style":
            self._texts.append(data)

    @property
    def drawn_texts(self):
        return [x.text or "" for image in self.images for x in image.findall(".//{*}text")]

    def table(self, column):
        """The rows of the first table that has this column."""
        return next(rows for header, *rows in self.tables if column in header)

    def score(self, name):
        return value(next(row[-1] for row in self.table("Score") if row[0] == name))


def value(text):
    return float(text.replace("\N{MINUS SIGN}", "-").replace(",", "").rstrip("%"))


def written(model, folder, **options):
    model.report(path := folder / "report.html", **options)
    return Report(path)


def in_words(model, folder, **options):
    """A report whose images are blank, since drawing takes most of the time."""
    with mock.patch("matplotlib.figure.Figure.savefig", lambda _, file, **__: file.write(b"<a/>")):
        return written(model, folder, **options)
