"""A model that is asked otherwise than it was trained: with another view, prompt or transform."""

from ps_tools.models.card import Card
from ps_tools.models.language import reasoning
from ps_tools.models.language.prompt import ICLR_PROMPT, PROMPTS
from ps_tools.models.language.transforms import transforms_in, with_transforms
from ps_tools.models.scorer import Options
from ps_tools.options.declaring import require
from ps_tools.options.values import Choice


def card_as_asked(card: Card, options: Options) -> Card:
    card = card.seeing(options.view)
    own = card.prompt or ICLR_PROMPT
    prompt = with_transforms(own, options.transform, card.view)
    changes = [name for name in transforms_in(prompt) if name not in transforms_in(own)]
    if options.prompt:
        require("prompt", options.prompt, Choice(*PROMPTS))
        prompt |= (reasoning.PROMPTS if card.reasons else PROMPTS)[options.prompt]
        changes += [options.prompt] * any(prompt[turn] != own[turn] for turn in ("system", "user"))
    return card.variant(",".join(changes), card.view, prompt) if changes else card
