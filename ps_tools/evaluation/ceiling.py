"""The accuracy that no predictor can pass when committees disagree, after the PaperScorer paper's Appendix A."""

from scipy.special import betainc

from ps_tools.errors import ArgumentError, arg

NEURIPS = (0.26, 0.23)
"""The acceptance rate, and the share of papers on which two committees disagreed, in NeurIPS's experiments."""


def ceiling(rate: float, disagreement: float) -> dict[str, float]:
    """Return the best accuracy possible at this acceptance rate and share of disagreements between committees.

    Each paper's chance of acceptance is drawn from the Beta distribution with these moments, and the best predictor
    knows that chance.
    """
    chance = 2 * rate * (1 - rate)
    if disagreement >= chance:
        raise ArgumentError(
            f"{arg('disagreement')} must be below {chance:.3f}, which two coins give at an acceptance rate of {rate:.0%}."
        )
    size = disagreement / (chance - disagreement)
    alpha, beta = rate * size, (1 - rate) * size

    def recalls(cut: float) -> tuple[float, float]:
        return 1 - float(betainc(alpha + 1, beta, cut)), float(betainc(alpha, beta + 1, cut))

    accepts, rejects = recalls(0.5)
    figures = {"natural_accuracy": rate * accepts + (1 - rate) * rejects, "balanced_accuracy": sum(recalls(rate)) / 2}
    return figures | {"base_rate": rate, "disagreement": disagreement}
