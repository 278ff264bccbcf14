"""The feature probe: counts of style, structure and topic, after Appendix C of the PaperScorer paper.

Left out, because they would tell extractors or years apart and not papers: math delimiters, lists, sections
per page, and the introduction's share.
"""

import math
import re
from collections import Counter
from statistics import fmean, pstdev

from ps_tools.models.linear.prose import Prose, read_prose, words_of
from ps_tools.models.linear.style import device_features, style_features

WORDS_PER_PAGE = 500
_VOCABULARY_SAMPLE = 2000
_ENDINGS = ("", "s", "es", "d", "ed", "ing")

_PER_THOUSAND_WORDS = {
    "confident words": "clearly, obviously, significantly, substantially, dramatically, remarkably, notably, "
    "undoubtedly, certainly, demonstrate, prove, establish, confirm, superior",
    "hedging words": "might, could, may, possibly, perhaps, likely, suggests, appears, seemingly, arguably, "
    "potentially, uncertain",
    "positive words": "outperform, improve, achieve, superior, advantage, benefit, effective, efficient, robust, "
    "strong, excellent, promising, remarkable, impressive, advance",
    "negative words": "fail, limitation, drawback, weakness, shortcoming, disadvantage, unable, cannot, lack, "
    "insufficient, poor, worse, degrade, suffer",
    "self-references": "our method, our approach, our model, our framework, our algorithm, our technique, "
    "our work, our paper, our contribution",
    "vision terms": "image, vision, convolutional, cnn, object detection, segmentation, pixel, resnet, vit, "
    "visual, imagenet, cifar, recognition",
    "efficiency terms": "pruning, quantization, distillation, compression, efficient, lightweight, mobile, edge, "
    "inference speed, flop",
    "fairness terms": "fairness, bias, ethical, demographic, equity, equitable, disparate, protected attribute, "
    "discrimination",
    "federated-learning terms": "federated, distributed learning, privacy, communication efficient",
    "generative-model terms": "gan, generative, vae, variational, diffusion, autoencoder, latent space, "
    "generation, synthesis, sample quality, fid",
    "graph terms": "graph neural, gnn, node, edge, adjacency, message passing, graph convolution, "
    "knowledge graph, link prediction",
    "meta-learning terms": "meta learning, few shot, zero shot, transfer learning, domain adaptation, multi task",
    "multimodal terms": "multimodal, cross modal, vision language, clip, visual question",
    "language terms": "nlp, natural language, sentiment, translation, language model, transformer, bert, gpt, "
    "token, vocabulary, corpus, parsing, ner, named entity",
    "optimization terms": "optimization, convergence, sgd, adam, learning rate, gradient descent, momentum, "
    "regularization, batch size, weight decay",
    "reinforcement-learning terms": "reinforcement learning, reward, policy gradient, mdp, actor critic, "
    "environment, agent, exploration, exploitation, atari, mujoco",
    "self-supervision terms": "self supervised, contrastive, simclr, byol, moco, pretext task, "
    "representation learning, unsupervised pre",
    "speech terms": "speech, audio, acoustic, spectrogram, asr, tts, voice, phoneme, waveform",
    "theory terms": "theorem, proof, lemma, proposition, corollary, bound, complexity, pac, rademacher, "
    "concentration inequality",
}
_COUNTED = {
    "mentions of contributions": "contribute, contribution, contributing",
    "mentions of novelty": "novel",
    "mentions of proposing": "propose, proposing, proposal",
    "mentions of code": "code available, open source, implementation available, github",
}
_PRESENT = {
    "mentions an ablation": "ablation",
    "mentions a baseline": "baseline",
    "mentions a benchmark": "benchmark",
    "mentions ethics": "ethic, ethical, broader impact",
    "mentions limitations": "limitation",
    "mentions related work": "related work",
    "mentions reproducibility": "reproduce, reproducible, reproducibility, open source",
    "mentions significance": "statistically significant, statistical significance, confidence interval, "
    "standard deviation, error bar",
}
_TRAINING_DETAILS = ("learning rate", "batch size", "epoch", "gpu", "tpu", "training time")
_PER_PAGE = {
    "references to algorithms": re.compile(r"Algorithm\s+\d"),
    "references to the appendix": re.compile(r"Appendix\s+[A-Z]"),
    "references to equations": re.compile(r"Eq(?:uation)?\W{0,3}\d"),
    "references to figures": re.compile(r"Fig(?:ure)?\W{0,2}\d"),
    "references to tables": re.compile(r"Table\s+\d"),
    "cross-references": re.compile(r"(?:Figure|Fig|Table|Section|Appendix|Eq|Equation)\s*[(\[]?[A-Z\d]"),
}
# Filler or a single sentence raises these, so only models of reading 1 have them.
_EASILY_RAISED = frozenset(
    {"references to the appendix", "cross-references", "cited years", "training details", *_COUNTED, *_PRESENT}
)
_THEORY_MARKER = re.compile(r"Theorem|Lemma|Proposition|Corollary|Definition|Proof")
_CITED_YEAR = re.compile(r"(?:199|20[0-4])\d(?!\d)")


def _forms(listed: str) -> list[str]:
    """Return every term of a comma-separated list with each of the word endings."""
    return [term + ending for term in listed.split(", ") for ending in _ENDINGS]


_FORMS = {name: _forms(listed) for name, listed in (_PER_THOUSAND_WORDS | _COUNTED | _PRESENT).items()}


def probe_features(title: str, abstract: str, prose: Prose, reading: int) -> dict[str, float]:
    """Compute the probe's features, keyed by their names in plain words. Skewed counts are on a log scale."""
    word_count = max(len(prose.words), 1)
    pages = max(word_count / WORDS_PER_PAGE, 1)
    counts = {name: sum(prose.terms.get(form, 0) for form in forms) for name, forms in _FORMS.items()}
    lengths = prose.sentence_lengths or [0]
    sample = Counter(prose.words[:_VOCABULARY_SAMPLE])
    summary = read_prose(abstract, reading, keep_all=True)
    title_words = words_of(title)
    features: dict[str, float] = {
        "length": math.log1p(len(prose.words)),
        "sentence length": fmean(lengths),
        "variation in sentence length": pstdev(map(float, lengths)) / max(fmean(lengths), 1),
        "word length": sum(map(len, prose.words)) / word_count,
        "share of long words": sum(len(word) > 8 for word in prose.words) / word_count,
        "vocabulary richness": len(sample) / max(sample.total(), 1),
        "share of words used once": sum(times == 1 for times in sample.values()) / max(len(sample), 1),
        "abstract length": math.log1p(len(summary.words)),
        "sentences in the abstract": math.log1p(len(summary.sentence_lengths)),
        "sentence length in the abstract": fmean(summary.sentence_lengths or [0]),
        "letters in the title": sum(map(len, title_words)),
        "words in the title": len(title_words),
        "colon in the title": ":" in title,
        "number in the title": any(map(str.isdigit, title)),
        "question in the title": "?" in title,
        "cited years": math.log1p(len(_CITED_YEAR.findall(prose.text))),
        "theorems and proofs": math.log1p(len(_THEORY_MARKER.findall(prose.text))),
        "training details": sum(term in prose.terms or f"{term}s" in prose.terms for term in _TRAINING_DETAILS),
        **{name: math.log1p(len(pattern.findall(prose.text)) / pages) for name, pattern in _PER_PAGE.items()},
        **{name: math.log1p(1000 * counts[name] / word_count) for name in _PER_THOUSAND_WORDS},
        **{name: math.log1p(counts[name]) for name in _COUNTED},
        **{name: counts[name] > 0 for name in _PRESENT},
    }
    if reading == 1:
        return features
    features = {name: value for name, value in features.items() if name not in _EASILY_RAISED} | style_features(prose)
    return features | device_features(prose) if reading > 2 else features


def is_steady(name: str) -> bool:
    """Return whether a feature may stand beside the n-grams: no pointer, retitling, revision or list of words moves it."""
    is_word_list = name in _PER_THOUSAND_WORDS or name == "reports of what was found"
    return not (is_word_list or name in _PER_PAGE or name.endswith(("in the title", "among those cited")))
