"""Recognise the results in an output folder of format 1."""

from napari_usseg.batch.runs.checksums import hash_of
from napari_usseg.batch.runs.manifest import FORMAT_1_RELEASE
from napari_usseg.batch.segmentation.cases import Case, RunSettings
from napari_usseg.batch.tables.prompts import CasePrompt


def format_1_recipe(settings: RunSettings, case: Case | None) -> str:
    """The hash of the text in which format 1 recorded the settings and a case's prompts."""
    fields = ("prior_digest", "method", "mm_per_pixel", "label", "mask_format", "structure")
    values = ", ".join(f"{name}={getattr(settings, name)!r}" for name in fields)
    own = "None"
    if case is not None:
        prompts = ", ".join(map(_prompt_text, case.prompts)) + (
            "," if len(case.prompts) == 1 else ""
        )
        own = f"({case.file!r}, ({prompts}))"
    return hash_of(
        f"({FORMAT_1_RELEASE!r}, "
        f"Settings(command={settings.command!r}, prior=None, {values}), {own})"
    )


def _prompt_text(prompt: CasePrompt) -> str:
    spacing = (prompt.spacing,) * 2 if isinstance(prompt.spacing, float) else prompt.spacing
    return (
        f"Mark(kind={prompt.kind!r}, numbers={prompt.numbers!r}, frame={prompt.frame}, "
        f"label={prompt.label}, spacing={spacing!r})"
    )
