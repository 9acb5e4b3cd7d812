"""Laying a paper out as PDF."""

from html import escape

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QUrl
from PySide6.QtGui import QFont, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument

from shared.ui.breast_diagram import paint_breasts, spot_of
from spoke.station.model.papers import Paper

_DIAGRAM = 1200, 640
_DIAGRAM_WIDTH = 380
_MARGIN_MM = 5  # Qt adds two centimetres of its own, with the page's number in them


def to_pdf(paper: Paper) -> bytes:
    """Return an A4 PDF. A table with headings lies across the page, and repeats them on each."""
    document, pdf = QTextDocument(), QBuffer()
    font = QFont()
    font.setPointSize(8 if paper.headings else 11)
    document.setDefaultFont(font)
    if paper.lesions:
        document.addResource(QTextDocument.ResourceType.ImageResource, QUrl("diagram"), _diagram(paper))
    document.setHtml(_html(paper))
    pdf.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(pdf)
    writer.setTitle(paper.title)
    lie = QPageLayout.Orientation.Landscape if paper.headings else QPageLayout.Orientation.Portrait
    margins = QMarginsF(*[_MARGIN_MM] * 4)
    writer.setPageLayout(
        QPageLayout(QPageSize(QPageSize.PageSizeId.A4), lie, margins, QPageLayout.Unit.Millimeter)
    )
    document.print_(writer)
    return bytes(pdf.data().data())


def _html(paper: Paper) -> str:
    def cell(text: str, is_heading: bool = False) -> str:
        lines = escape(text).replace("\n", "<br>")
        return f"<th align=left valign=top>{lines}</th>" if is_heading else f"<td valign=top>{lines}</td>"

    head = "".join(cell(each, True) for each in paper.headings)
    body = "".join(
        f"<tr>{cell(first, not head)}{''.join(map(cell, rest))}</tr>" for first, *rest in paper.rows
    )
    head = f"<thead><tr>{head}</tr></thead>" if head else ""
    table = (
        f'<table width="100%" border=1 cellpadding=5 style="border-collapse: collapse">{head}{body}</table>'
    )
    diagram = f'<p align=center><img src="diagram" width={_DIAGRAM_WIDTH}></p>' if paper.lesions else ""
    return f"<h1>{escape(paper.title)}</h1><p>{escape(paper.subtitle)}</p>{table}{diagram}<p>{escape(paper.footer)}</p>"


def _diagram(paper: Paper) -> QImage:
    image = QImage(*_DIAGRAM, QImage.Format.Format_RGB32)
    image.fill("white")
    with QPainter(image) as painter:
        font = painter.font()
        font.setPixelSize(44)
        painter.setFont(font)
        spots = [spot_of(lesion.side, lesion.position) for lesion in paper.lesions]
        paint_breasts(painter, QRectF(image.rect()), spots, "black", "black")
    return image
