"""Write readings to a study file."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.priors import save_priors
from napari_usseg.base.steps import Step, Steps
from napari_usseg.io.study import Study, StudyFile, write_study_file


def writing_steps(
    path: Path,
    readings: list[Annotation],
    settings: dict[str, Any],
    unopened: Iterable[Study] = (),
    verify: bool = True,
) -> Steps[None]:
    """Write readings as they are now, with their priors. Any thread may run the steps."""
    snapshots = [
        (each.snapshot(collect_paint=False), each.source, each.spread_later()) for each in readings
    ]
    priors = [prior for each in readings for prior in each.priors]
    others, settings = list(unopened), deepcopy(settings)

    def steps() -> Steps[None]:
        yield Step("Saving", 0.0)
        studies = [
            # An edit whose refit is under way has yet to reach the other frames.
            replace(study, records={**study.records, **spread()}, signature=source.signature)
            for study, source, spread in snapshots
        ]
        save_priors(priors, path.parent)
        # Last, so that a full disk leaves no study whose prior is missing.
        write_study_file(path, StudyFile(studies + others, settings), verify=verify)

    return steps()
