"""What training has to tell the user."""

from dataclasses import dataclass, field

_PROMPT_NAMES = {"landmarks": "landmarks", "box": "box", "point": "click", "none": "no prompt"}


@dataclass(frozen=True)
class Report:
    """Notes on the labels, and how well the prior does on labels that it has not seen.

    Attributes
    ----------
    skipped, repaired : tuple of str
        One sentence for each label that was left out or cleaned, with its name.
    dice, blind_dice : dict
        Cross-validated mean Dice by kind of prompt: with the prior, and with the image ignored.
    others : dict
        The same two figures for each further structure, by name. Prompts mark the first one.
    """

    label_count: int
    group_count: int
    skipped: tuple[str, ...] = ()
    repaired: tuple[str, ...] = ()
    dice: dict[str, float] = field(default_factory=dict)
    blind_dice: dict[str, float] = field(default_factory=dict)
    others: dict[str, tuple[dict[str, float], dict[str, float]]] = field(default_factory=dict)

    def summary(self) -> str:
        """The report as lines of plain text."""
        lines = [f"Trained on {self.label_count} labels from {self.group_count} sources."]
        if self.dice:
            lines.append("Cross-validated Dice, split by source:")
        elif self.group_count == 1:
            lines.append("Cross-validation needs labels from a second source.")
        lines += _score_lines(self.dice, self.blind_dice)
        for name, (dice, blind_dice) in self.others.items():
            lines += [f"The {name}, from the same prompts:"] * bool(dice)
            lines += _score_lines(dice, blind_dice)
        return "\n".join([*lines, *self.skipped, *self.repaired])


def _score_lines(dice: dict[str, float], blind_dice: dict[str, float]) -> list[str]:
    lines = []
    for kind, name in _PROMPT_NAMES.items():
        if kind in dice:
            blind = blind_dice[kind]
            beside = "shape alone" if dice[kind] == blind else f"blind {blind:.3f}"
            lines.append(f"  {name}: {dice[kind]:.3f} ({beside})")
    return lines
