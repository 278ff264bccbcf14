"""Run models in transformers' format with torch."""

from ps_tools.extras import require_extra
from ps_tools.models.language.hub import hub_name
from ps_tools.models.scorer import Options, Scorer


def load(model: str, options: Options) -> Scorer:
    """Load a model in transformers' format. The name and the extra are checked before torch is imported."""
    hub_name(model)
    require_extra("models", f"the model {model}")
    from ps_tools.models.hf.transformer import transformer_scorer

    return transformer_scorer(model, options)
