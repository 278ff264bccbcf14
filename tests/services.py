"""Loopback stand-ins for OpenReview, and for any site of plain files. Their papers are simulated."""

import hashlib
import json
import random
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import simulated

LOGIN = {"OPENREVIEW_USERNAME": "someone@example.org", "OPENREVIEW_PASSWORD": "secret-word"}
CHALLENGE = "<!DOCTYPE html><html><title>Verifying your browser</title></html>"
SUBMITTED, REBUTTED, DECIDED, REVISED = (1_400_000_000_000 + day * 86_400_000 for day in (0, 40, 90, 120))


class Site(ThreadingHTTPServer):
    """`pages` maps a path to a body or to a function of the query. `faults` maps a path to what its next requests meet."""

    daemon_threads = True
    authorized = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.faults, self.requests, self.served = {}, {}, [], Counter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def etag(self, content):
        return hashlib.sha1(content).hexdigest()

    def answer(self, path, query, headers):
        page = self.pages.get(path)
        return (404, "no such page") if page is None else (200, page(query) if callable(page) else page)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_HEAD(self):
        """As the hub describes a file."""
        status, body, *headers = self.server.answer(urlsplit(self.path).path, {}, self.headers)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        about = {
            "Content-Length": len(content),
            "ETag": f'"{self.server.etag(content)}"',
            "X-Repo-Commit": "0" * 40,
        } | ({"X-Error-Code": "EntryNotFound"} if status == 404 else {})
        for name, value in (about | (headers[0] if headers else {})).items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self, posted=None):
        site, address = self.server, urlsplit(self.path)
        query = posted or dict(parse_qsl(address.query))
        site.authorized |= "Authorization" in self.headers
        site.requests.append((address.path, query))
        waiting = site.faults.get(address.path)
        fault = waiting.pop(0) if waiting else None
        fault = fault() if callable(fault) else fault
        status, body, *headers = fault if isinstance(fault, tuple) else site.answer(address.path, query, self.headers)
        is_json = not isinstance(body, str | bytes)
        content = json.dumps(body).encode() if is_json else body.encode() if isinstance(body, str) else body
        kind = {"Content-Type": "application/json" if is_json else "text/html", "Content-Length": len(content)}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (kind | (headers[0] if headers else {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "drop" else content)
        site.served[self.path] += status == 200 and fault is None


def refusal(status, name, **details):
    return status, {"name": name, "message": name, "status": status, "details": details}


RATE_LIMIT = (*refusal(429, "RateLimitError"), {"ratelimit-policy": "500;w=3600", "ratelimit-reset": 0})


def paper_pdf(number, accepted, stage):
    """The text says which version it is, and accepts tend to speak of ablations."""
    rng = random.Random(number)
    heading = (
        "Published as a conference paper at ICLR" if stage == "final" else "Under review as a conference paper at ICLR"
    )
    setter = simulated.Typesetter(header=lambda page: "" if stage == "late" else heading)
    setter.centred(f"Orchard Study Number {number}", 17, "tibo")
    setter.centred(simulated.AUTHORS[0] if stage in ("final", "late", "named") else "Anonymous authors", 11)
    setter.heading("Abstract")
    setter.paragraph(f"This is the {stage} version. {simulated.paragraph(rng, 2)} {simulated.RESEARCH}")
    setter.heading("1 Introduction")
    setter.paragraph(
        simulated.paragraph(rng, 3) + f" We add one more {'ablation' if accepted else 'heuristic'} to the study." * 3
    )
    setter.heading("References")
    return setter.document.tobytes(no_new_id=True)


class OpenReview(Site):
    """Both APIs on one port. It pages, counts and refuses as the real ones are recorded to."""

    def __init__(self):
        super().__init__()
        self.notes, self.revisions, self.files, self.tokens, self.logins = [], {}, {}, set(), 0

    def add(
        self, year, said, *, stages=("first", "rebuttal"), shown=None, state=None, ratings=(6, 3), venue=None, **content
    ):
        """`stages` are the PDFs uploaded, of which `shown` are in the public history. Returns the id."""
        number = len(self.notes) + 1
        forum, is_v2, accepted = f"-{year}_{number:05}", year >= 2024, str(said).startswith("Accept")
        base = f"ICLR.cc/{year}/{'conference' if year == 2017 else 'Conference'}"
        own = (
            f"{base}/{'Submission' if is_v2 else 'Paper'}{number}/-/"
            if year >= 2020
            else f"{base}/-/{'paper' if year == 2017 else 'Paper'}{number}/"
        )

        def shaped(name, invitation, content, made=SUBMITTED):
            if is_v2:
                return {
                    "id": name,
                    "forum": forum,
                    "tcdate": made,
                    "invitations": [invitation],
                    "content": {key: {"value": value} for key, value in content.items()},
                }
            return {"id": name, "forum": forum, "tcdate": made, "invitation": invitation, "content": content}

        scale = "recommendation" if year in (2022, 2023) else "rating"
        reviewing = own + ("official/review" if year == 2017 else "Official_Review")
        replies = [
            shaped(f"r{n}", reviewing, {scale: score if year > 2024 else f"{score}: a label", "review": "words " * 600})
            for n, score in enumerate(ratings)
        ]
        replies.append(shaped("e", own + "Ethics_Meta_Review", {"decision": "Significant concerns (Do not publish)"}))
        if said:
            deciding = {2017: own + "acceptance", 2018: f"{base}/-/Acceptance_Decision", 2019: own + "Meta_Review"}.get(
                year, own + "Decision"
            )
            decision = shaped(f"d{forum}", deciding, {"recommendation" if year == 2019 else "decision": said}, DECIDED)
            (self.notes if year == 2018 else replies).append(decision)
        summary = "TLDR" if is_v2 else "one-sentence_summary" if year in (2021, 2022) else "TL;DR"
        fields = {
            "title": f"Orchard Study Number {number} of quality {number % 7}",
            "abstract": simulated.paragraph(random.Random(number), 2),
        }
        fields |= {
            summary: "In short.",
            "authors": simulated.AUTHORS,
            "authorids": ["~A1", "~B1"],
            "pdf": f"/pdf/{stages and stages[-1]}.pdf",
        }
        stands = state or ("" if accepted else "Rejected_Submission" if said else "Submission")
        fields |= (
            {"venueid": f"{base}/{stands}".rstrip("/") if is_v2 else base}
            | ({"venue": venue} if venue else {})
            | content
        )
        listing = "Submission" if is_v2 else state or ("submission" if year == 2017 else "Blind_Submission")
        note = shaped(forum, f"{base}/-/{listing}", fields) | {"number": number, "replies": replies}
        self.notes.append(note)
        self.revisions[forum] = []
        for stage in stages:
            made, kind = {
                "first": (SUBMITTED, "Submission"),
                "rebuttal": (REBUTTED, "Rebuttal_Revision"),
                "final": (REVISED, "Camera_Ready_Revision"),
                "late": (REVISED, "Edit"),
            }[stage]
            self.files[forum] = self.files[f"{forum}-{stage}"] = paper_pdf(number, accepted, stage)
            kind = kind if is_v2 else "Revision"
            if is_v2:
                note["invitations"].append(own + kind)
            if shown is None or stage in shown:
                revision = shaped(f"{forum}-{stage}", own + kind, {"pdf": f"/pdf/{stage}.pdf"}, made)
                self.revisions[forum].append(
                    {"id": revision["id"], "tcdate": made, "invitation": own + kind, "note": revision | {"id": forum}}
                    if is_v2
                    else revision
                )
        return forum

    def expire_tokens(self):
        self.tokens.clear()

    def answer(self, path, query, headers):
        if path == "/login":
            if [query["id"], query["password"]] != list(LOGIN.values()):
                return refusal(400, "Invalid username or password")
            self.logins += 1
            self.tokens.add(f"Bearer token-{self.logins}")
            return 200, {"token": f"token-{self.logins}", "user": {"profile": {"id": "~Someone1"}}}
        if headers.get("Authorization") not in self.tokens:
            return refusal(401, "TokenExpiredError") if headers.get("Authorization") else (200, CHALLENGE)
        if path == "/notes":
            return self._listing(query)
        if path == "/references":
            found = self.revisions[query["referent"]] if query.get("original") == "true" else []
            return 200, {"references": found, "count": len(found)}
        if path == "/notes/edits":
            return 200, {"edits": self.revisions[query["note.id"]]}
        if path in ("/pdf", "/references/pdf", "/notes/edits/attachment") and query["id"] in self.files:
            return 200, self.files[query["id"]]
        return refusal(404, "NotFoundError")

    def _listing(self, query):
        if (limit := int(query.get("limit", 1000))) > 1000:
            return refusal(400, "ValidationError")
        own = [note for note in self.notes if query["invitation"] in note.get("invitations", [note.get("invitation")])]
        page = sorted((note for note in own if note["id"] > query.get("after", "")), key=lambda note: note["id"])[
            :limit
        ]
        with_replies = query.get("details") == "directReplies"
        page = [
            {key: value for key, value in note.items() if key != "replies"}
            | ({"details": {"directReplies": note["replies"]}} if with_replies else {})
            for note in page
        ]
        is_v2 = bool(own) and "invitations" in own[0]
        return 200, {"notes": page} | ({} if is_v2 and query.get("count") != "true" else {"count": len(own)})
