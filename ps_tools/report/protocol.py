"""Export ps-judge's prompt and settings, so that the ranking page asks the same question of the same text."""

import httpx

from ps_tools.errors import PsError, arg
from ps_tools.llm.chat import Chat
from ps_tools.llm.replay import ATTEMPTS
from ps_tools.llm.servers import Server
from ps_tools.options.shared import OPENROUTER_URL
from ps_tools.papers.identity import funding, links
from ps_tools.papers.structure import sentences
from ps_tools.ranking import rubric
from ps_tools.ranking.core.prior import LOG_SD, MEDIAN_SD
from ps_tools.ranking.core.sampler import POSITION_SD
from ps_tools.ranking.core.schedules import BATCH_SIZE
from ps_tools.records.fields import Record

MOST_PAPERS = 10


def origin_of(url: str) -> str:
    """Return a URL's origin for the page's content security policy, which lets the page reach nothing else."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    origin = f"{address.scheme}://{address.netloc.decode()}"
    if (
        address.scheme not in ("http", "https")
        or not address.host
        or address.userinfo
        or address.query
        or set(origin) & set(" ;,'\"%*")
    ):
        raise PsError(
            f"{arg('base_url')} must be an address such as http://localhost:8000/v1, with no password or query."
        )
    return origin


def protocol(base_url: str = OPENROUTER_URL) -> Record:
    """Return the prompt, rules and constants that the ranking page's script needs."""
    return {
        "endpoint": base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions",
        "needsKey": origin_of(base_url) == origin_of(OPENROUTER_URL),
        "isSafeForKeys": origin_of(base_url).startswith("https") or Server.at(base_url).is_loopback,
        "prompt": {"hash": rubric.PROMPT, "system": rubric.SYSTEM, "paper": rubric.PAPER, "question": rubric.QUESTION},
        "fieldNames": rubric.FIELD_NAMES,
        "labels": rubric.LABELS,
        "schemas": {count: rubric.schema(count) for count in range(2, BATCH_SIZE + 1)},
        "identifying": [pattern.pattern for pattern in (links.LINK, links.EMAIL, funding.THANKS)],
        "sentenceEnd": sentences.SENTENCE_END.pattern,
        "abbreviation": sentences.ABBREVIATION.pattern,
        "batchSize": BATCH_SIZE,
        "mostPapers": MOST_PAPERS,
        "maxCharacters": rubric.MAX_CHARACTERS,
        "maxTokens": Chat.max_reply_tokens,
        "attempts": ATTEMPTS,
        "prior": {"medianSd": MEDIAN_SD, "logSd": LOG_SD, "positionSd": POSITION_SD},
    }
