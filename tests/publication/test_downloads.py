from urllib.parse import unquote

from tests.support.helpers import read_rows, write_rows
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.downloads import attach_results, group_downloads


def test_results_keep_their_relative_names_and_are_copied_once(tmp_path):
    (tmp_path / "figures").mkdir()
    names = ["eit_paper.tex", "figures/eit.csv", "eit_summary.csv"]
    for name in names:
        (tmp_path / name).write_text(name)
    attachments = Attachments(tmp_path / "files")

    urls = attach_results([tmp_path / name for name in names], tmp_path, attachments)

    assert group_downloads(urls) == {
        title: {name: f"files/{name}"}
        for title, name in zip(("For a paper", "Figures", "Tables"), names, strict=True)
    }
    assert [(tmp_path / url).read_text() for url in urls.values()] == names
    assert attachments.copy_file(tmp_path / "figures/eit.csv") == "files/figures/eit.csv"


def test_clip_table_is_identical_unless_a_reason_has_a_credential(tmp_path):
    copies = []
    for index, reason in enumerate(("timeout", "refused api_key=hunter22")):
        path = write_rows(tmp_path / "eit_clips.csv", [{"file": "a/1.wav", "reason": reason}])
        urls = attach_results([path], tmp_path, Attachments(tmp_path / f"files {index}"))
        copies.append(tmp_path / unquote(urls["eit_clips.csv"]))
        assert (copies[-1].read_bytes() == path.read_bytes()) == (index == 0)
    assert read_rows(copies[1]) == [{"file": "a/1.wav", "reason": "refused api_key=***"}]


def test_clip_table_has_only_the_name_of_a_file_outside_the_results(tmp_path):
    cells = {"system": "'=模型", "reason": "", "loudness": "-30.5", "seed": "7"}
    rows = [cells | {"file": file} for file in ("/home/alice/=1.wav", "systems/a/2.wav", "")]
    path = write_rows(tmp_path / "eit_clips.csv", rows)
    urls = attach_results([path], tmp_path, Attachments(tmp_path / "files"))
    shipped_rows = read_rows(tmp_path / urls["eit_clips.csv"])
    assert shipped_rows == [cells | {"file": ".../=1.wav"}, *rows[1:]]
