"""Label lists in the formats of Charades, Kinetics, UCF101, mmaction2, AVA and BORIS."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.data.loaders.clips import load_clips
from homeact.errors import HomeactError

BORIS_7_HEADER = "Observation id\tMedia file\tTotal length\tSubject\tBehavior\tStart (s)\tStop (s)"
BORIS_8_HEADER = (
    "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Start (s),Stop (s),"
    "Media file name"
)
property_settings = settings(max_examples=12)


def write_video(name, seconds):
    with av.open(name, "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=40, height=20)
        for _ in range(seconds):
            frame = av.VideoFrame.from_ndarray(np.zeros((20, 40, 3), np.uint8), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def create_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def write_lines(name, *lines):
    Path(name).write_text("\r\n".join(lines) + "\r\n")
    return name


def get_rows(dataset, *extra_columns):
    items = dataset.items[["path", "start", "end", "label", *extra_columns]]
    return sorted(map(tuple, items.fillna({"start": -1, "end": -1}).to_numpy().tolist()))


@property_settings
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 99)), min_size=1, max_size=4))
def test_charades_expands_actions_of_existing_videos(intervals):
    create_files("videos/00123.mp4", "videos/T5ECU.mp4", "videos/EMPTY.mp4")
    spans = [(start / 10, (start + length) / 10) for start, length in intervals]
    actions = ";".join(
        f"c00{index} {start:.2f} {end:.2f}" for index, (start, end) in enumerate(spans)
    )
    header = "id,subject,scene,script,actions,length"
    write_lines("Charades_v1_classes.txt", *(f"c00{index} Act, {index}" for index in range(4)))
    write_lines("Charades_v1_train.csv", header, f'00123,S1,Hall,"a, b; c",{actions},31.5')
    write_lines(
        "Charades_v1_test.csv",
        header,
        "T5ECU,S2,Hall,a,c000 1.00 2.00;c001 9.00 8.00,9",
        "EMPTY,S2,Hall,a,,9",
        "OTHER,S2,Hall,a,c000 1.00 2.00,9",
    )
    dataset = load_clips(".")
    assert get_rows(dataset, "person", "split") == sorted(
        [("videos/00123.mp4", *span, f"Act, {i}", "S1", "train") for i, span in enumerate(spans)]
        + [("videos/T5ECU.mp4", 1, 2, "Act, 0", "S2", "test")]
    )
    reasons = " ".join(issue.reason for issue in dataset.problems)
    assert "1 listed videos that do not exist" in reasons
    assert "1 actions that do not end after their start" in reasons


def test_kinetics_uses_times_only_for_untrimmed_videos():
    create_files("eat/-a_000005_000007.mp4")
    write_video("007.mp4", 9)
    write_video("cut.mp4", 2)
    rows = ["eat,-a,5,7,test", "read,007,5,7,Test", "eat,cut,5,7,test", "eat,gone,5,7,test"]
    dataset = load_clips(write_lines("k.csv", "label,youtube_id,time_start,time_end,split", *rows))
    assert get_rows(dataset) == [
        ("007.mp4", 5, 7, "read"),
        ("cut.mp4", -1, -1, "eat"),
        ("eat/-a_000005_000007.mp4", -1, -1, "eat"),
    ]
    assert "split" not in dataset.items


def test_ucf101_uses_first_split_and_suggested_remedies_work(caplog):
    first, second = "Typing/v_Typing_g01_c01.avi", "Typing/v_Typing_g08_c01.avi"
    create_files(f"UCF-101/{first}", f"UCF-101/{second}", "lists/classInd.txt", "second/.keep")
    for number, (train, test) in enumerate([(second, first), (first, second)], start=1):
        write_lines(f"lists/trainlist0{number}.txt", f"{train} 95")
        write_lines(f"lists/testlist0{number}.txt", test)
    with pytest.raises(HomeactError, match=r"Set data\.videos="):
        load_clips("lists")
    assert get_rows(load_clips("lists", videos="UCF-101"), "source", "split") == [
        (first, -1, -1, "Typing", "Typing_g01", "test"),
        (second, -1, -1, "Typing", "Typing_g08", "train"),
    ]
    assert "move them to a directory of their own" in caplog.text
    for file in Path("lists").glob("*02.txt"):
        file.rename(Path("second", file.name))
    rows = get_rows(load_clips("second", videos="UCF-101"), "split")
    assert [row[-1] for row in rows] == ["train", "test"]


@property_settings
@given(
    st.sampled_from(["a.mp4", "take 2.mp4", "day.1/b c 3.avi", "10,5.mp4"]),
    st.sets(st.integers(0, 2), min_size=1),
    st.sampled_from([" ", "\t", ",", ";"]),
)
def test_video_list_reads_any_path_and_class_indices(name, indices, separator):
    create_files(name)
    class_names = ["eat", "read a book", "sleep"]
    write_lines("label_map_k400.txt", *class_names)
    dataset = load_clips(write_lines("list.txt", "", separator.join([name, *map(str, indices)])))
    assert get_rows(dataset) == [(name, -1, -1, class_names[index]) for index in sorted(indices)]


def test_video_inventory_does_not_replace_directory_labels():
    create_files("eat/a.mp4", "read/b.mp4")
    write_lines("files.txt", "eat/a.mp4 250")
    assert load_clips(".").items["label"].tolist() == ["eat", "read"]


def test_ambiguous_video_name_remedy_works():
    create_files("small/a.mp4", "large/a.mp4")
    write_lines("list.txt", "a.mp4 0")
    with pytest.raises(HomeactError, match=r"Set data\.videos="):
        load_clips("list.txt")
    assert get_rows(load_clips("list.txt", videos="small")) == [("a.mp4", -1, -1, "0")]


@property_settings
@given(
    st.sets(st.integers(2, 8), min_size=1), st.sampled_from([0, 900]), st.sampled_from(["", ","])
)
def test_ava_spans_cover_exactly_the_keyframes(seconds, offset, line_end):
    if not Path("-v.mp4").exists():
        write_video("-v.mp4", 10)
    write_lines("ava_action_list_v2.2.pbtxt", "label {", ' name: "sit"', " label_id: 11", "}")
    rows = [f"-v,{second + offset:04},0.1,0.2,0.5,1.000,11,0{line_end}" for second in seconds]
    items = load_clips(write_lines("ava.csv", *rows)).items
    assert set(items["label"]) == {"sit"}
    covered = {time for row in items.itertuples() for time in np.arange(row.start + 0.5, row.end)}
    assert covered == seconds
    np.testing.assert_allclose(json.loads(items["boxes"][0])[0], [min(seconds), 4, 4, 20, 20])


@property_settings
@given(st.integers(0, 28), st.integers(1, 12), st.sampled_from([0, 100]))
def test_boris_times_are_mapped_to_each_media_file(start, length, offset):
    create_files("a.mp4", "b.mp4")
    row = (
        f"obs,player #1:C:\\v\\a.mp4;C:\\v\\b.mp4|player #2:c.mp4,{offset},10.000;30.000|40.000,"
        f"anna,eat,{start + offset}.000,{start + length + offset}.000,Not found"
    )
    expected = [
        ("a.mp4", start, min(start + length, 10), "eat", "anna"),
        ("b.mp4", max(start - 10, 0), start + length - 10, "eat", "anna"),
    ]
    dataset = load_clips(write_lines("events.csv", BORIS_8_HEADER, row))
    assert get_rows(dataset, "person") == [span for span in expected if span[2] > span[1]]


def test_boris_7_needs_every_media_file_to_compute_offsets():
    write_video("a.mp4", 4)
    write_video("b.mp4", 6)
    first, second = "o\ta.mp4\t10\tanna\teat\t1\t2", "o\tb.mp4\t10\tNo focal subject\tread\t5\t7"
    point = "o\tb.mp4\t10\tanna\tcough\t8\t8"
    dataset = load_clips(write_lines("e.tsv", BORIS_7_HEADER, first, second, point))
    assert get_rows(dataset, "person") == [
        ("a.mp4", 1, 2, "eat", "anna"),
        ("b.mp4", 1, 3, "read", ""),
    ]
    assert any("1 point events" in issue.reason for issue in dataset.problems)
    with pytest.raises(HomeactError, match="BORIS 8"):
        load_clips(write_lines("e.tsv", BORIS_7_HEADER, second))
    with pytest.raises(HomeactError, match="aggregated events"):
        load_clips(write_lines("e.csv", "Behavior,Time,Media file name", "eat,1,a.mp4"))
