"""Whether the words in two scans' paths may be the names of two people."""

import os
import re
from pathlib import Path

from napari_usseg.io import names

_VIEW = re.compile(r"(?:(?<![^\W\d_])ap?)?[2345][-_ ]?(?:chambers?|ch?)(?![^\W\d_])")
_CODE = re.compile(r"\d[^\W\d_]")  # scanners name their files as in K4MCHQ82
_LETTERED_PATIENT = re.compile(r"(?:patient|subject|participant|case)[-_ ]?[a-z]\b")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

# Set by hand: what scanners and users call the files and folders of one patient.
_IMAGING_WORDS = re.compile(
    r"(?:one|two|three|four|five|first|second|third|fourth|other|another|extra|last|new|old|copy"
    r"|best|good|poor|bad|repeat|retake|final|raw|orig(?:inal)?|anon(?:ymi[sz]ed)?|crop(?:ped)?"
    r"|zoom(?:ed)?|focus(?:ed|sed)?|wide|full|half|long|short|contrast|colou?r|gr[ae]y|doppler"
    r"|mode|bmode|cine|clip|loop|movie|mov|video|vid|film|scan|image|img|im|file|frame|data|dicom"
    r"|dcm|nifti|export|series|ser|se|sequence|seq|acq(?:uisition)?|rec(?:ording)?|capture|take|run"
    r"|exam|study|view|plane|echo|ultrasound|us|tte|heart|cardiac|beat|cycle|ap|apical|apex"
    r"|chamber|ch|cham|lv|rv|la|ra|left|ventricle|atrium|ef|strain|gls|simpson|biplane|axis"
    r"|p?[ls]ax|aplax|parasternal|subcostal)+s?"
)


def may_name_two_people(first: Path, second: Path) -> bool:
    """Whether each path, from where they part, has a word of its own that is no imaging term.

    `smith_4CH` and `jones_2CH` do; `IM1` and `IM2`, or `smith_4CH` and `smith_zoomed`, do not.
    """
    paths = first.absolute(), second.absolute()
    if paths[0].anchor != paths[1].anchor:
        return False
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    texts = [
        _WORD_START.sub(" ", str(path.relative_to(shared).with_name(names.stem_of(path)))).lower()
        for path in paths
    ]
    # A letter tells views apart in `a` and `b`, but people in `a_4CH` and `b_2CH`.
    has_initials = all(_VIEW.search(Path(t).name) or _LETTERED_PATIENT.search(t) for t in texts)
    ours, theirs = (_other_words(text, 1 if has_initials else 2) for text in texts)
    known = _other_words(shared.name.lower(), 1)
    return bool(ours - theirs - known and theirs - ours - known)


def _other_words(text: str, shortest: int) -> set[str]:
    """The words of a path that are no view, code, number or imaging term."""
    tokens = re.findall(r"[^\W_]+", _VIEW.sub(" ", text))
    words = (token.rstrip("0123456789") for token in tokens if not _CODE.search(token))
    return {word for word in words if len(word) >= shortest and not _IMAGING_WORDS.fullmatch(word)}
