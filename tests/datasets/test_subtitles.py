import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.datasets.captions.subtitles import MAX_PASSAGE_WORDS
from pipeline.errors import UserError
from pipeline.storage.tables import account, kept
from pipeline.video.youtube import WATCH
from tests.annotations import read_captions
from tests.datasets.frames import tuples

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>Now fold it</i>
very

2
00:00:03,000 --> 00:00:05,000
{\\an8}gently. [Music]
- Salt &amp; pepper!
"""
VTT = "WEBVTT\n\nNOTE a remark\n\n" + SRT.replace(",", ".").replace("{\\an8}", "<v Ann>")


def clock(seconds):
    return f"00:{seconds // 60:02}:{seconds % 60:02}.000"


def rolling(lines):
    """As YouTube writes them: each line is shown three times. A word takes a second."""
    cues, now, above = ["WEBVTT\nKind: captions"], 0, " "
    for first, *rest in lines:
        timed = first + "".join(f"<{clock(now + n)}><c> {w}</c>" for n, w in enumerate(rest, 1))
        start, now, line = now, now + 1 + len(rest), " ".join([first, *rest])
        cues.append(f"{clock(start)} --> {clock(now)} align:start\n{above}\n{timed}")
        cues.append(f"{clock(now)} --> {clock(now)} align:start\n{line}\n ")
        above = line
    return "\n\n".join(cues) + "\n"


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_captions(path, "subtitles", "set")


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.srt", SRT, "utf-8"),
        ("a.en-GB.SRT", "\n" + SRT.replace("\n", "\r\n"), "utf-16"),
        ("a.mp4.vtt", VTT, "utf-8-sig"),
    ],
)
def test_sentences_run_across_cues(tmp_path, name, text, encoding):
    table = read(tmp_path / name, text, encoding)
    assert tuples(table, "video_id", "url", "caption", "word_seconds") == [
        ("a", "file:a", "Now fold it very gently.", [1, 1.5, 2, 2.5, 3]),
        ("a", "file:a", "Salt & pepper!", [3.5, 4, 4.5]),
    ]


@given(
    st.lists(
        st.lists(st.sampled_from(["go", "on"]), min_size=1, max_size=4), min_size=1, max_size=40
    )
)
def test_rolling_lines_give_each_word_once_at_its_time(tmp_path_factory, lines):
    table = read(tmp_path_factory.mktemp("vtt") / "Title [-bC9eFgh1jk].en.vtt", rolling(lines))
    words = [word for line in lines for word in line]
    assert " ".join(table["caption"]).split() == words
    assert [t for times in table["word_seconds"] for t in times] == list(range(len(words)))
    assert table["word_seconds"].list.len().max() <= MAX_PASSAGE_WORDS
    assert set(table["url"]) == {WATCH + "-bC9eFgh1jk"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("Just a note.", "neither WebVTT nor SRT"), (SRT.replace("00:00:05", "00:00:02"), "cue 2")],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"a\.srt.*{message}"):
        read(tmp_path / "a.srt", text)


@pytest.mark.parametrize("name", ["laptop_review", "long"])
def test_youtubes_own_files(real_data, name):
    path = real_data / f"captions/vtt/{name}.en.vtt"
    table = read_captions(path, "auto", "set")
    times = [seconds for passage in table["word_seconds"] for seconds in passage]
    assert all(before <= after for before, after in pairwise(times))
    # In these files, the last line of each cue that lasts over 10 ms is the new one.
    cues = re.findall(r"(\d\d\.\d+) --> \S+:(\d\d\.\d+).*\n.*\n(.*)", path.read_text())
    new = [line for start, end, line in cues if round((float(end) - float(start)) % 60, 3) != 0.01]
    spoken = re.sub(r"<.*?>|\[.*?\]", "", " ".join(new))
    assert " ".join(table["caption"]).split() == spoken.split()


def srt(*cues):
    return "".join(
        f"{n}\n{clock(a)} --> {clock(b)}\n{text}\n\n" for n, (a, b, text) in enumerate(cues, 1)
    ).replace(".000", ",000")


@pytest.mark.parametrize(
    "texts",
    [
        [
            "[SPEAKER_00]: <u>Fold</u> it gently.",
            "[SPEAKER_00]: Fold <u>it</u> gently.",
            "[SPEAKER_00]: Fold it <u>gently.</u>",
        ],
        [
            '<font color="red">Fold</font> it gently.',
            'Fold <font color="red">it</font> gently.',
            'Fold it <font color="red">gently.</font>',
        ],
        ["Fold", "Fold it", "Fold it gently."],
    ],
)
def test_a_line_shown_word_by_word_is_read_once_with_its_times(tmp_path, texts):
    table = read(tmp_path / "a.srt", srt(*zip([70, 71, 73], [71, 73, 74], texts, strict=True)))
    assert tuples(table, "caption", "word_seconds") == [("Fold it gently.", [70, 71, 73])]


def test_every_file_and_cue_is_accounted_for(tmp_path, capsys):
    cues = [(1, 2, "Fold it."), (3, 4, "[Music]"), (5, 6, "Lost words."), (7, 8, "Cut it.")]
    text = srt(*cues).replace("00:00:06,000", "later")
    (tmp_path / "a.srt").write_text(text)
    (tmp_path / "b.vtt").write_text(
        "WEBVTT\n\n" + text.replace(",", ".").replace("\nCut", "\n\nCut")
    )
    (tmp_path / "c.srt").write_bytes(srt((1, 2, "ゆっくり、混ぜる。")).encode("shift_jis"))
    (tmp_path / "d.srt").touch()
    table = read_captions(tmp_path)
    assert account(table) == {"read": 8, "bad_cue": 2, "empty": 1, "unreadable": 1, "kept": 4}
    assert kept(table)["caption"].to_list() == ["Fold it.", "Cut it."] * 2
    assert "files 4, cues 8, cues with no speech 2" in capsys.readouterr().out


def test_whispers_folder_is_read_once_from_whichever_formats_it_holds(tmp_path):
    files = {
        "talk.vtt": "WEBVTT\n\n00:24.000 --> 00:26.000\nStir slowly.\n",
        "talk.srt": srt((24, 26, "Stir slowly.")),
        "talk.json": '{"segments": [{"start": 24, "end": 26, "text": " Stir slowly."}]}',
        "talk.tsv": "start\tend\ttext\n24000\t26000\tStir slowly.\n",
    }
    for name, text in (files | {"talk.txt": "Stir slowly."}).items():
        (tmp_path / name).write_text(text)
    for name in files:
        assert tuples(read_captions(tmp_path), "video_id", "caption", "word_seconds") == [
            ("talk", "Stir slowly.", [24, 25])
        ]
        (tmp_path / name).unlink()
