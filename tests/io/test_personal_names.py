from pathlib import Path

import pytest

from napari_usseg.io.personal_names import may_name_two_people

TWO_PEOPLE = """
smith_4CH.avi jones_2CH.avi
smith.nii.gz jones.nii.gz
smith4ch.avi jones2ch.avi
smith/4ch.avi jones/2ch.avi
4CH/smith.avi 2CH/jones.avi
JohnSmith_A4C.mp4 MarySmith_A2C.mp4
echo_müller_1.avi echo_çelik_2.avi
王伟_4CH.avi 李娜_2CH.avi
JS.avi MB.avi
a_4ch.avi b_2ch.avi
patientA.avi patientB.avi
alice01.avi bob01.avi
"""
ONE_PERSON = """
4CH.avi 2CH.avi
A4C.avi AP2CH.avi
smith_4CH.avi smith_2CH_blurry.avi
roe_4CH.avi blurry_2CH.avi
IM0001 IM0002
K4MCHQ82 K4MDXR84
a.nii.gz b.nii.gz
first.avi second.avi
FourChamber.avi twochamber.avi
apical_4-chamber_zoomed.avi apical_2-chamber_best.avi
cines/001_4CH.avi loops/002_2CH.avi
1.2.840.1.dcm 1.2.840.2.dcm
"""


@pytest.mark.parametrize("pair", [*TWO_PEOPLE.split("\n")[1:-1], *ONE_PERSON.split("\n")[1:-1]])
def test_words_that_may_be_names_are_told_from_those_of_imaging(pair):
    first, second = (Path("scans/Roe", name) for name in pair.split())
    expected = pair in TWO_PEOPLE.split("\n")
    assert may_name_two_people(first, second) == may_name_two_people(second, first) == expected
