"""Real documents, each written by its format's own library."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pptx
from msoffcrypto.format.ooxml import OOXMLFile
from reportlab.pdfgen.canvas import Canvas


def _saved(document):
    document.save(stream := BytesIO())
    return stream.getvalue()


def word(*paragraphs):
    """The first word of each paragraph is bold."""
    document = docx.Document()
    for paragraph in paragraphs:
        first, space, rest = paragraph.partition(" ")
        (made := document.add_paragraph()).add_run(first).bold = True
        made.add_run(space + rest)
    return _saved(document)


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return _saved(book)


def slides(title, notes):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text = title
    slide.notes_slide.notes_text_frame.text = notes
    return _saved(deck)


def pdf(*pages, password=None):
    canvas = Canvas(stream := BytesIO(), encrypt=password)
    for page in pages:
        for number, line in enumerate(page.splitlines()):
            canvas.drawString(50, 800 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return stream.getvalue()


def encrypted(package):
    OOXMLFile(BytesIO(package)).encrypt("password", stream := BytesIO())
    return stream.getvalue()


def swollen(package, member, mebibytes, filler=b" "):
    """The same document, with that much filler at the end of one of its parts."""
    with (
        ZipFile(BytesIO(package)) as old,
        ZipFile(stream := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as part:
                part.write(old.read(name))
                for _ in range(mebibytes if name == member else 0):
                    part.write(filler * (2**20 // len(filler)))
    return stream.getvalue()
