"""The card of a model that is run with another view, prompt or transform than it was trained with."""

from ps_tools.models.card import Card
from ps_tools.models.language import reasoning
from ps_tools.models.language.prompt import ICLR_PROMPT, PROMPTS
from ps_tools.models.language.transforms import transforms_in, with_transforms
from ps_tools.models.scorer import Options
from ps_tools.options.declaring import require
from ps_tools.options.values import Choice


def card_for_options(card: Card, options: Options) -> Card:
    """Return the card itself, or a variant of it if the options change the model's input."""
    card = card.seeing(options.view)
    trained_prompt = card.prompt or ICLR_PROMPT
    prompt = with_transforms(trained_prompt, options.transform, card.view)
    changes = [name for name in transforms_in(prompt) if name not in transforms_in(trained_prompt)]
    if options.prompt:
        require("prompt", options.prompt, Choice(*PROMPTS))
        prompt |= (reasoning.PROMPTS if card.reasons else PROMPTS)[options.prompt]
        if any(prompt[turn] != trained_prompt[turn] for turn in ("system", "user")):
            changes.append(options.prompt)
    return card.variant(",".join(changes), card.view, prompt) if changes else card
