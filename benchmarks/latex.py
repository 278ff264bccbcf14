"""Real LaTeX sources: the venue and main file found, and the identifying strings left after scrubbing and compiling.

The sources come without their styles and figures, so they are compiled with a stand-in style that never hides authors.
"""

import tempfile
from pathlib import Path

from harness import data_folder, pipe, read_jsonl, report
from truth import Haystack

from ps_tools.papers.latex.document import open_document
from ps_tools.papers.latex.scrubbing import scrubbed

STAND_IN = r"""
\DeclareOption*{}\ProcessOptions\relax
\PassOptionsToPackage{demo}{graphicx}\PassOptionsToPackage{table,dvipsnames}{xcolor}
\RequirePackage{etoolbox,times}
\AtEndPreamble{\@for\package:=graphicx,xcolor,amsmath,xspace,natbib,url\do{\@ifpackageloaded{\package}{}{\expandafter\RequirePackage\expandafter{\package}}}
  \@for\name:=And,AND,name,addr,email,equalcontrib,icmlEqualContribution,eg,ie,etal,etc,wrt,vs,cf,Eg,Ie\do{%
    \expandafter\providecommand\csname\name\endcsname{}}}
\def\icmltitle#1{\begin{center}\Large\bfseries#1\end{center}}
\def\icmlauthor#1#2{#1 }\def\icmlaffiliation#1#2{#2 }\def\icmlcorrespondingauthor#1#2{#1 #2}\def\icmlsetsymbol#1#2{}
\def\icmltitlerunning#1{}\def\icmlkeywords#1{}\def\printAffiliationsAndNotice#1{}\def\affiliations#1{}
\newenvironment{icmlauthorlist}{\centering}{\par}
\newif\ifcvprfinal\newif\ificcvfinal\newif\ifcolmsubmission
"""


def main() -> None:
    folder = data_folder() / "latex"
    truths = read_jsonl(folder / "truth.jsonl")
    found = gone = compiled = clean = 0
    for truth in truths:
        document = open_document(folder / truth["file"])
        known, texts = document.description(), scrubbed(document)[0]
        found += (known["venue"], document.main) == (truth["venue"], truth["main_tex"])
        left = [text for text in truth["must_go"] if text in Haystack("\n".join(texts.values()))]
        gone += not left
        with tempfile.TemporaryDirectory() as scratch:
            stand_ins = {
                f"{document.template.style}.sty": STAND_IN.encode(),
                "eccvabbrv.sty": b"",
                "inconsolata.sty": b"",
            }
            for name, content in (document.files | stand_ins).items():
                (path := Path(scratch, "source", name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            (record,) = pipe(["ps-render", Path(scratch, "source"), "--out-dir", Path(scratch, "out")])
            if "error" in record:
                (as_given,) = pipe(["ps-anonymize", "--check", Path(scratch, "source")])
                has_error = any(finding["kind"] == "compile" for finding in as_given["violations"])
                record["error"]["message"] += f". Unscrubbed, it {'fails too' if has_error else 'COMPILES'}"
        printed = [text for text in truth["must_go"] if text in Haystack(record.get("text", ""))]
        compiled += "text" in record
        clean += "text" in record and not printed
        outcome = record["error"]["message"] if "error" in record else f"{record['found']['words']:,} words"
        print(truth["file"], known["venue"], known["year"], repr(known["title"]), left, printed, outcome)
    report("sources with the right venue and main file", found, least=len(truths))
    report("sources with no must_go string in the scrubbed TeX", gone, least=len(truths))
    report("sources that compile with the stand-in style", compiled)
    report("of those, with no must_go string in the text view", clean, least=compiled)


if __name__ == "__main__":
    main()
