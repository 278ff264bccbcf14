"""Sum the decision token's attention over the parts of a paper."""

from collections.abc import Sequence

import numpy as np

from ps_tools.models.language.prompt import Encoded, Encoder
from ps_tools.models.scorer import Paper, Part
from ps_tools.papers.image_sizes import PANEL_COLUMNS, PANEL_ROWS, PATCH


def attention_by_part(
    by_token: Sequence[float], encoder: Encoder, encoded: Encoded, paper: Paper, parts: Sequence[Part]
) -> list[float] | None:
    """Sum the attention on each part's tokens. Return None for a panel whose tokens cannot be assigned to pages."""
    weights = np.array(by_token)
    if encoder.view in ("text", "abstract"):
        spans = ((encoder.position_of(paper, part.start), encoder.position_of(paper, part.end)) for part in parts)
        return [float(weights[start:end].sum()) for start, end in spans]
    assert encoder.image_tokens
    on_images = weights[np.array(encoded.ids) == encoder.image_tokens.token]
    if encoder.view == "pages":
        counts = [encoder.image_tokens.ids(picture).count(encoder.image_tokens.token) for picture in encoded.pictures]
        by_page = [float(page.sum()) for page in np.split(on_images, np.cumsum(counts)[:-1])]
        return by_page + [0.0] * (len(parts) - len(by_page))
    if encoder.image_tokens.count:
        return None
    rows, columns = encoded.pictures[0].height // PATCH, encoded.pictures[0].width // PATCH
    row, column = np.divmod(np.arange(rows * columns), columns)
    places = row * PANEL_ROWS // rows * PANEL_COLUMNS + column * PANEL_COLUMNS // columns
    return [float(on_images[places == part.start].sum()) for part in parts]
