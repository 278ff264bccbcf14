"""ps-anonymize --submission ships only what the paper prints. All sources here are simulated."""

import io
import zipfile

import pymupdf
import pytest
from latex_papers import needs_tex, source, write
from PIL import Image, PngImagePlugin
from running import ROOT

from ps_tools.errors import PaperError
from ps_tools.papers.latex import pruning
from ps_tools.papers.latex.compiling import compile_pdf
from ps_tools.papers.latex.packing import _published
from ps_tools.papers.latex.unprinted import Unprinted, definitions, unused_labels
from ps_tools.papers.pdf.figures import bare_figure, cropped_bitmaps, hides_a_layer, text_in
from ps_tools.papers.preflight.checking import Checking
from ps_tools.papers.preflight.submission import with_submission
from ps_tools.papers.preflight.venues import generic_venue

CASES = ROOT / "tests" / "cases" / "latex"


def opened_up(content):
    """A file's bytes, with a PDF's objects and streams uncompressed."""
    if not content.startswith(b"%PDF"):
        return content
    with pymupdf.open(stream=content) as document:
        return content + document.tobytes(expand=255)


class Submitted:
    def __init__(self, folder, out):
        # The stand-in style keeps to no venue's rules.
        record = with_submission({"source": str(folder), "ps:folder": str(out)}, Checking(generic_venue()))
        self.findings = [(each["kind"], each["place"]) for each in record["violations"]]
        self.pdf = pymupdf.open(record["submission"]["pdf"])
        self.text = " ".join(" ".join(page.get_text() for page in self.pdf).split())
        with zipfile.ZipFile(record["submission"]["source"]) as archive:
            self.files = {name: archive.read(name) for name in archive.namelist()}
            assert all(each.date_time[0] == 1980 and not each.extra for each in archive.infolist())
        everything = [*map(str.encode, self.files), *self.files.values(), self.pdf.tobytes()]
        self.bytes = b"\n".join(map(opened_up, everything)).lower()


def submit(tmp_path, files):
    return Submitted(write(tmp_path / "paper", files), tmp_path / "out")


@needs_tex
def test_the_venues_paper_id_stays(tmp_path):
    made = submit(tmp_path, source(body=r"Paper ID \paperID.", preamble=r"\def\paperID{4821}"))
    assert "Paper ID 4821" in made.text


def drawing(*texts):
    with pymupdf.open() as document:
        for text in texts:
            page = document.new_page(width=120, height=30)
            page.insert_text((5, 20), text)
        page.add_text_annot((0, 0), "SECRET remark")
        document.set_metadata({"title": "SECRET"})
        document.set_xml_metadata("<x>SECRET</x>")
        document.set_toc([[1, "SECRET", 1]])
        document.embfile_add("SECRET", b"SECRET")
        return document.tobytes()


def photo(kind):
    exif, notes = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({315: "SECRET", 282: 300, 283: 300, 296: 2})
    notes.add_itxt("XML:com.adobe.xmp", "SECRET")
    Image.new("RGB", (90, 60), "navy").save(saved := io.BytesIO(), kind, exif=exif, pnginfo=notes, progressive=True)
    # As a camera writes it, with no JFIF header, and then with a comment between the scans.
    content = saved.getvalue()
    if kind == "JPEG":
        content = content[:2] + content[20:].replace(b"\xff\xda", b"\xff\xfe\0\x08SECRET\xff\xda")
    return content + b"SECRET"


@needs_tex
def test_an_eps_figure_is_shipped_as_its_converted_pdf(tmp_path):
    made = Submitted(CASES / "eps-converted", tmp_path)
    assert made.pdf[0].get_drawings() and "plot" not in made.text and b"quillfeather" not in made.bytes
    assert (made.findings, sorted(made.files)) == ([], ["main.tex", "plot-eps-converted-to.pdf"])


@needs_tex
@pytest.mark.parametrize(("body", "cause"), [("{plot.eps}", "epstopdf"), ("[draft]{photo}", "draft")])
def test_a_figure_that_is_an_empty_box_is_refused(tmp_path, body, cause):
    files = source(body=f"\\includegraphics{body}", preamble="\\usepackage{graphicx}")
    with pytest.raises(PaperError, match=cause):
        submit(
            tmp_path, files | {"plot.eps": (CASES / "eps-converted/plot.eps").read_bytes(), "photo.png": photo("PNG")}
        )


@needs_tex
def test_silenced_notes_with_options_and_several_arguments_go(tmp_path):
    made = Submitted(CASES / "silenced-todo", tmp_path)
    assert "Depth helps. It works on all tasks." in made.text
    assert not made.findings and b"secret" not in made.bytes and b"id=aq" not in made.bytes


@needs_tex
def test_words_that_reach_no_page_go_however_they_are_hidden(tmp_path):
    preamble = r"""
\usepackage{verbatim,ifthen,notes}
\newcommand{\reminder}{SECRET unused}\newcommand{\inner}{SECRET}\newcommand{\outerone}{\inner}
\newcommand{\maybe}[2]{\ifnum#1=1 #2\fi}
\makeatletter\let\gobble\@gobble\makeatother
\def\hide#1\endhide{}
\NewDocumentCommand{\aside}{o m}{}
\newenvironment{private}{\comment}{\endcomment}
\newenvironment{boxedup}{\setbox0\vbox\bgroup}{\egroup}
\newboolean{long}\def\level{1}
"""
    body = r"""
One \maybe{1}{stays} and \maybe{0}{SECRET} goes. \gobble{this is not one that stays} \gobble{goes}
Two \hide SECRET, and $x$ SECRET\endhide and \aside[SECRET]{秘密 SECRET} three \wrapped{SECRET Schr\"odinger}.
\ifthenelse{\boolean{long}}{SECRET long version}{Four.}
\ifnum\level>2 SECRET \input{rebuttal}\else Five.\fi
\begin{private}
SECRET { unbalanced
\end{private}
\begin{boxedup}SECRET in a box\end{boxedup}
\IfFileExists{ideas.txt}{Six.}{} \input{more}
\begin{figure}[h]\caption[SECRET short]{Seven.}\end{figure}
"""
    files = source(body=body, preamble=preamble) | {
        "notes.sty": "% SECRET\n\\newcommand{\\wrapped}[1]{\\gobble{#1}}\n\\def\\plan{SECRET}\n\\endinput\nSECRET",
        "rebuttal.tex": "SECRET",
        "ideas.txt": "SECRET ideas",
        "more.tex": "More.\n\\endinput\nSECRET",
    }
    files["neurips_2024.sty"] = f"% Under a free licence.\n\n% SECRET\n{files['neurips_2024.sty']}"
    files["paper.tex"] = files["paper.tex"].strip() + "SECRET"
    made = submit(tmp_path, files)
    assert "One stays and goes. Two and three . Four. Five. Six. More." in made.text
    assert not made.findings and not any(
        gone in made.bytes for gone in (b"secret", b"gobble{goes", b"not one", b"rebuttal")
    )
    assert b"free licence" in made.bytes
    again = pymupdf.open(stream=compile_pdf(made.files, "paper.tex", 60).pdf)
    assert [page.get_pixmap().samples for page in again] == [page.get_pixmap().samples for page in made.pdf]


@needs_tex
def test_figures_and_bibliographies_keep_only_what_they_show(tmp_path):
    body = r"""\includegraphics[page=2]{samplename/plots}\includegraphics{a.png}\includegraphics{quillon_lab.jpg}
\sbox0{\includegraphics{unused}}\includegraphics{curve} See \cite{a}."""
    files = source(body=body, preamble="\\usepackage{graphicx}") | {
        "samplename/plots.pdf": drawing("SECRET page", "Shown"),
        "a.png": photo("PNG"),
        "quillon_lab.jpg": photo("JPEG"),
        "unused.pdf": drawing("SECRET"),
        "curve.eps": "%!PS SECRET",
        "curve-eps-converted-to.pdf": drawing("Curve"),
        "paper.bbl": "% SECRET\n\\begin{thebibliography}{1}\\providecommand{\\annote}[1]{}\n"
        "\\bibitem{a} B. Other. Vines.\\annote{SECRET}\n\\end{thebibliography}",
        "refs.bib": "@book{b,note={SECRET}}",
    }
    files["paper.tex"] = files["paper.tex"].replace("\\nofiles", "").split("\\begin{thebib")[0]
    files["paper.tex"] += "\\bibliography{refs}\\end{document}"
    made = submit(tmp_path, files)
    assert all(kept in made.text for kept in ("Shown", "Curve", "See [1]", "B. Other"))
    assert sorted(round(image["bbox"][2] - image["bbox"][0]) for image in made.pdf[0].get_image_info()) == [22, 90]
    assert not made.findings and not any(
        gone in made.bytes for gone in (b"secret", b"samplename", b"quillon", b"unused")
    )


@needs_tex
def test_keys_and_options_are_no_findings_but_words_that_cannot_be_cut_are(tmp_path):
    preamble = r"""\usepackage{amsmath,xcolor}\usepackage[colorlinks,linkcolor=deepsea]{hyperref}
\definecolor{deepsea}{rgb}{0,0.2,0.4}\newtheorem{observ}{Observation}\DeclareMathOperator{\argmax}{arg\,max}
\newif\ifmarisols"""
    body = r"""\begin{observ}\label{obs:first finding}$\argmax_{ij} W_{\text{train}}$\end{observ}
See \ref{obs:first finding}.\begin{table}[htbp]\begin{tabular}{lcc}a&b&c\end{tabular}\end{table}
A \phantom{SECRET remark} gap."""
    files = source(body=body, preamble=preamble)
    made = submit(tmp_path, files | {"paper.tex": files["paper.tex"].replace("\\nofiles", "")})
    assert made.findings == [("name", "paper.tex:4"), ("unprinted", "sections.tex:4")]
    assert body.encode() in made.files["sections.tex"]


@needs_tex
def test_words_that_are_cropped_from_a_figure_are_a_finding(tmp_path):
    files = source(body="\\includegraphics[viewport=0 0 40 30,clip]{plot}", preamble="\\usepackage{graphicx}")
    assert submit(tmp_path, files | {"plot.pdf": drawing("Seen      SECRET")}).findings == [("unprinted", "plot.pdf")]


@needs_tex
def test_what_there_was_no_time_to_cut_is_a_finding(tmp_path, monkeypatch):
    start = pruning.Pruning.__init__
    monkeypatch.setattr(pruning.Pruning, "__init__", lambda *given: start(*given[:-1], 0))
    assert submit(tmp_path, source(body="\\iffalse SECRET\\fi")).findings == [("unprinted", "sections.tex:2")]


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_picture_loses_its_notes_and_no_pixel(kind):
    bare = bare_figure(photo(kind), set())
    assert b"SECRET" not in bare
    assert Image.open(io.BytesIO(bare)).tobytes() == Image.open(io.BytesIO(photo(kind))).tobytes()


def test_dropped_arguments_are_known_without_tex():
    tex = (CASES / "silenced-todo/main.tex").read_text()
    hidden = " ".join(tex[start:end] for start, end in Unprinted(tex).spans(tex))
    assert all(note in hidden for note in ("SECRET ask", "SECRET never", "SECRET few")) and "all" not in hidden


def figure_with(hiding):
    with pymupdf.open() as document:
        page = document.new_page(width=120, height=60)
        page.insert_text((5, 20), "Seen")
        page.insert_text((5, 50), "Aside", oc=document.add_ocg("notes", on=hiding != "layer"))
        if hiding == "crop":
            page.set_cropbox((0, 0, 120, 30))
        return document.tobytes()


def screenshot(kind, colour="navy"):
    """Return a picture whose top third is red."""
    picture = Image.new("RGB", (96, 96), colour)
    picture.paste("red", (0, 0, 96, 30))
    picture.save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def has_red(content):
    return Image.open(io.BytesIO(content)).convert("RGB").getextrema()[0][1] > 128


def test_words_outside_a_crop_box_are_read():
    assert text_in(figure_with("crop")).split() == ["Seen", "Aside"]


def test_only_a_layer_that_is_off_counts_as_hidden():
    assert hides_a_layer(figure_with("layer"), {1}) and not hides_a_layer(figure_with("nothing"), {1})


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_clipped_bitmap_is_blanked_and_a_whole_one_of_its_size_is_not(kind):
    files = {"clipped": screenshot(kind), "whole": screenshot(kind, "green")}
    with pymupdf.open() as document:
        for content in files.values():
            document.new_page(width=96, height=96).insert_image((0, 0, 96, 96), stream=content)
        document.update_stream(document[0].get_contents()[0], b"0 0 96 48 re W n " + document[0].read_contents())
        cropped = cropped_bitmaps(document.tobytes(), files)
    assert list(cropped) == ["clipped"] and not has_red(cropped["clipped"])


LAB = "% Copyright and licence: SECRET\n\\def\\lab@note{SECRET remark}\n" + "".join(
    f"\\def\\lab@{letter}{{}}" for letter in "abcdefghijklmnopqrstuvwxyz"
)


def test_internal_names_do_not_make_a_package_published(monkeypatch):
    monkeypatch.setattr("ps_tools.papers.latex.packing.is_installed", lambda name: name == "natbib.sty")
    texts = {"venue.sty": "\\RequirePackage{rules}", "rules.sty": "", "natbib.sty": LAB, "lab.sty": LAB}
    assert list(_published(texts, "venue")) == ["venue.sty", "rules.sty", "natbib.sty"]
    assert next(definitions(LAB))[1]["name"] == "\\lab@note"


def test_labels_that_nothing_refers_to_are_found():
    tex = r"\label{a private sentence}\label{eq:a}\label{fig:loss}\label{#1}\cref{b, eq:a}\figref{loss}"
    assert [tex[piece.start : piece.end] for piece in unused_labels(tex, tex)] == ["a private sentence"]


@needs_tex
def test_crops_layers_labels_and_own_packages_go_or_are_findings(tmp_path):
    body = r"""\label{a SECRET sentence}

\includegraphics{crop}\includegraphics{layer}

\includegraphics[trim=0 0 0 48,clip]{a.png}\includegraphics[viewport=0 0 96 48,clip,angle=90,width=1cm]{b.jpg}"""
    files = source(body=body, preamble="\\usepackage{graphicx,lab}") | {
        "crop.pdf": drawing("Seen" + " " * 40 + "Beyond"),
        "layer.pdf": figure_with("layer"),
        "a.png": screenshot("PNG"),
        "b.jpg": screenshot("JPEG", "green"),
        "lab.sty": LAB,
    }
    made = submit(tmp_path, files | {"paper.tex": files["paper.tex"].replace("\\nofiles", "")})
    assert sorted(made.findings) == [("unprinted", "crop.pdf"), ("unprinted", "layer.pdf")]
    drawn = [made.pdf.extract_image(image[0])["image"] for image in made.pdf[0].get_images()]
    assert len(drawn) == 2 and not any(map(has_red, [*drawn, made.files["a.png"], made.files["b.jpg"]]))
    assert b"secret" not in made.bytes
