"""The `napari-usseg` command. It only parses arguments, so that `--help` loads nothing heavy."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from napari_usseg.base.errors import InputError
from napari_usseg.workflow.segmenters.registry import METHODS, METHODS_HELP

app = typer.Typer(
    help="Outline, track and measure ultrasound scans in bulk. For research, not diagnosis.\n\n"
    "Exit status: 0 if all went well, 1 if some files failed, 2 if nothing could be done.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

PromptChoice = StrEnum("PromptChoice", ["auto", "landmarks", "box", "click", "none"])
MethodChoice = StrEnum("MethodChoice", METHODS)  # type: ignore[misc]
StructureChoice = StrEnum("StructureChoice", ["auto", "ventricle", "vessel", "other"])
FormatChoice = StrEnum("FormatChoice", ["auto", "nifti", "tiff"])
_AUTO_METHOD = MethodChoice("auto")

Inputs = Annotated[list[Path], Argument(help="Files, or folders to search.", show_default=False)]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the results.")]
Prompts = Annotated[
    Path | None, Option(help="A CSV or .xlsx with a file column, and prompts in pixels.")
]
Prompt = Annotated[
    PromptChoice, Option(help="Which prompt to use; auto takes landmarks, else box, else click.")
]
Prior = Annotated[
    str | None, Option(help="A .usprior file, or a bundled one: heart, general or ventricle.")
]
Method = Annotated[MethodChoice, Option(help=f"{METHODS_HELP}.")]
Scale = Annotated[float | None, Option(help="The scale of scans that have none of their own.")]
Frame = Annotated[int, Option(min=0, help="The frame, from 0, where the table gives none.")]
Phases = Annotated[
    tuple[int, int] | None,
    Option(metavar="ED ES", help="The frames of end-diastole and end-systole; -1 is the last."),
]
Labels = Annotated[Path | None, Option(help="A folder of label files named like the scans.")]
Label = Annotated[
    int | None, Option(min=1, help="The value to take from label files. [default: 1, or 255]")
]
Structure = Annotated[
    StructureChoice, Option(help="What to measure; auto goes by the prior and the prompt.")
]
MaskFormat = Annotated[
    FormatChoice, Option(help="auto writes PNG for a picture, and NIfTI for everything else.")
]
Workers = Annotated[
    int | None,
    Option(min=1, help="Local processes; 1 works in the command's own. [default: all cores]"),
]
Scheduler = Annotated[str | None, Option(help="The address of a dask cluster's scheduler.")]
Wait = Annotated[float, Option(min=0, help="Seconds to wait while the cluster has no workers.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that differ.")]


@app.command()
def analyse(
    inputs: Annotated[
        list[Path],
        Argument(help="A folder with a subfolder for each patient, or cines.", show_default=False),
    ],
    out: Out,
    one_patient: Annotated[
        bool, Option("--one-patient", help="Take all inputs as the scans of one patient.")
    ] = False,
    trust_folders: Annotated[
        bool,
        Option("--trust-folders", help="Each subfolder is one patient, whatever its files' names."),
    ] = False,
    phases: Phases = None,
    prior: Annotated[
        str, Option(help="A .usprior file of the heart, or the bundled one.")
    ] = "heart",
    mm_per_pixel: Scale = None,
    frame_rate: Annotated[
        float | None, Option(help="Frames per second of cines that do not state theirs.")
    ] = None,
    click: Annotated[
        tuple[float, float] | None,
        Option(metavar="ROW COL", help="A point in the lumen: analyse vessels, not hearts."),
    ] = None,
    baseline: Annotated[
        tuple[float, float] | None,
        Option(metavar="START END", help="The seconds at rest, for flow-mediated dilation."),
    ] = None,
    release: Annotated[
        float | None, Option(help="The second of the cuff's release. [default: baseline's end]")
    ] = None,
    prompts: Annotated[
        Path | None, Option(help="A CSV or .xlsx that gives files a click, scale or phases.")
    ] = None,
    save_labels: Annotated[
        bool, Option("--save-labels", help="Also write each cine's label image, as NIfTI.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = 30,
    overwrite: Overwrite = False,
) -> None:
    """Measure each patient's heart or vessel, and write a table, reports and exams.

    Run it again to resume, or to take in exams that were corrected.
    """
    options = dict(locals())
    from napari_usseg.batch.analysis.request import AnalysisRequest

    with _plain_errors():
        summary = AnalysisRequest(**options).run(_remark)
    _finish(
        [*summary.lines, f"See patients.csv and reports/ in {out}."],
        [f"{patient}: {problem}" for patient, problem in summary.failures],
    )


@app.command()
def compare(
    tables: Annotated[
        list[Path],
        Argument(help="Two tables or output folders of analyse, or one.", show_default=False),
    ],
    out: Annotated[Path, Option("--out", "-o", help="The .html page; a .csv goes beside it.")],
    observers: Annotated[
        tuple[str, str] | None,
        Option(metavar="FIRST SECOND", help="Whose readings. [default for one: model final]"),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files.")] = False,
) -> None:
    """Bland-Altman plots and ICC(2,1) between two readings of the same patients."""
    from napari_usseg.batch.observers import compare_cohorts

    with _plain_errors():
        lines = compare_cohorts(tables, observers, out, overwrite)
    _finish([*lines, f"Wrote {out}."], [])


@app.command()
def segment(
    inputs: Inputs,
    out: Out,
    prompts: Prompts = None,
    prompt: Prompt = PromptChoice.auto,
    prior: Prior = None,
    method: Method = _AUTO_METHOD,
    mm_per_pixel: Scale = None,
    frame: Frame = 0,
    structure: Structure = StructureChoice.auto,
    mask_format: MaskFormat = FormatChoice.auto,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = 30,
    overwrite: Overwrite = False,
) -> None:
    """Outline and measure a structure in each scan. Run it again to resume."""
    _run("segment", locals())


@app.command()
def track(
    inputs: Inputs,
    out: Out,
    prompts: Prompts = None,
    prompt: Prompt = PromptChoice.auto,
    labels: Labels = None,
    label: Label = None,
    prior: Prior = None,
    method: Method = _AUTO_METHOD,
    mm_per_pixel: Scale = None,
    frame: Frame = 0,
    phases: Phases = None,
    structure: Structure = StructureChoice.auto,
    mask_format: MaskFormat = FormatChoice.auto,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = 30,
    overwrite: Overwrite = False,
) -> None:
    """Follow a structure through each cine, from prompts or from its labelled frames."""
    _run("track", locals())


@app.command()
def evaluate(
    inputs: Inputs,
    out: Out,
    labels: Labels = None,
    label: Label = None,
    prompts: Prompts = None,
    prompt: Prompt = PromptChoice.auto,
    prior: Prior = None,
    method: Method = _AUTO_METHOD,
    mm_per_pixel: Scale = None,
    frame: Frame = 0,
    phases: Phases = None,
    structure: Structure = StructureChoice.auto,
    mask_format: MaskFormat = FormatChoice.auto,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = 30,
    overwrite: Overwrite = False,
) -> None:
    """Score results against reference labels, beside a baseline that ignores the image.

    Scans are segmented, cines without prompts are tracked from their first labelled frame, and
    inputs that are masks already are scored as they are.
    """
    _run("evaluate", locals())


@app.command()
def train(
    folder: Annotated[
        Path, Argument(help="Images with their labels, a CAMUS download, or masks alone.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="The .usprior file to write.")],
    labels: Labels = None,
    label: Label = None,
    structures: Annotated[
        str | None,
        Option(metavar="NAME=VALUE,...", help="Labels to learn jointly: cavity=1,myocardium=2."),
    ] = None,
    cases: Annotated[
        Path | None, Option(help="A CSV or .xlsx that gives files a group and mm_per_pixel.")
    ] = None,
    mm_per_pixel: Scale = None,
    start: Annotated[
        str | None,
        Option(
            help="The .usprior file or bundled prior to go on from, or scratch. [default: general]"
        ),
    ] = None,
    folds: Annotated[int, Option(min=0, help="Folds of cross-validation; 0 for none.")] = 3,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Learn a prior from labels: their shape, and with images the look of their border."""
    from napari_usseg.batch.training import train_from_folder

    with _plain_errors():
        summary, problems = train_from_folder(
            folder, out, labels, label, structures, cases, mm_per_pixel, start, folds, overwrite
        )
    _finish([summary, f"Wrote {out}."], problems)


def _run(command: str, options: dict[str, Any]) -> None:
    from napari_usseg.batch.segmentation.request import SegmentationRequest

    with _plain_errors():
        summary = SegmentationRequest(command, **options).run(_remark)
    _finish(
        [*summary.lines, f"See results.csv and review.html in {options['out']}."],
        [f"{file}: {problem}" for file, problem in summary.failures],
    )


def _remark(line: str) -> None:
    typer.echo(line, err=True)


def _finish(lines: list[str], problems: list[str]) -> None:
    for problem in problems:
        typer.echo(f"Failed: {problem}", err=True)
    typer.echo("\n".join(lines))
    raise typer.Exit(1 if problems else 0)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
