from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from homeact.errors import HomeactError
from homeact.io.discovery import find_media
from homeact.io.video.decoder import VideoDecoder
from homeact.io.video.frame_sampler import FrameSampler
from homeact.io.video.reader import (
    VideoReader,
    read_duration,
    read_frame_at,
    read_frame_times,
    read_frames,
)
from tests.perception.fakes import (
    find_blocks,
    make_frame,
    make_room_frame,
    make_walking_frames,
    write_clip,
)

CORNER_FRAME = make_frame(0, top=0, size=(80, 40))


def make_noise_frames(frame_count):
    texture = np.random.default_rng(0).integers(0, 256, (64, 400, 3), np.uint8)
    return [np.ascontiguousarray(texture[:, offset : offset + 64]) for offset in range(frame_count)]


def get_left_edge(rgb):
    return int(find_blocks(rgb)[0][0])


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.ts", "libx264"),
        ("a.h264", "libx264"),
        ("a.webm", "libvpx"),
        ("http: café [1], 'x' %d.mp4", "libx264"),
    ],
)
def test_all_containers_yield_every_frame_with_correct_timestamps(name, codec):
    write_clip(Path(name).absolute(), make_walking_frames(20), codec=codec)
    times, frames = zip(*read_frames(Path(name)), strict=True)
    np.testing.assert_allclose(times, np.arange(20) / 25, atol=0.002)
    assert [get_left_edge(rgb) for rgb in frames] == list(range(20, 60, 2))
    reader = VideoReader(Path(name), 10)
    assert len(list(reader)) == 8
    assert (reader.duration_seconds, reader.warning) == (pytest.approx(0.8, abs=0.041), "")


def test_variable_frame_rate_keeps_timestamps():
    times = [0, 0.02, 0.04, 0.5, 0.52, 1.7]
    clip = write_clip(Path("a.mp4"), make_walking_frames(6), times)
    np.testing.assert_allclose(read_frame_times(clip), times)
    assert [timestamp for timestamp, _ in read_frames(clip, 10)] == [0, 0.5, 1.7]
    assert get_left_edge(read_frame_at(clip, 1.0)) == 28


def test_concatenated_files_have_increasing_timestamps():
    content = write_clip(Path("a.ts"), make_walking_frames(50)).read_bytes()
    Path("both.ts").write_bytes(content * 2)
    np.testing.assert_allclose(read_frame_times(Path("both.ts")), np.arange(100) / 25, atol=0.002)


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize(
    ("rate_hz", "codec"), [(1, "libx264"), (7, "libx264"), (10, "libx264"), (7, "libx265")]
)
def test_decoder_frame_skipping_changes_no_pixel(rate_hz, codec, thread_count):
    frames = [make_room_frame(20 + index) for index in range(60)]
    clip, sampler = write_clip(Path("a.mp4"), frames, codec=codec), FrameSampler(rate_hz)
    with VideoDecoder(clip, thread_count) as decoder:
        assert len(list(decoder.decode_frames(rate_hz))) < 55
    expected = [frame for frame in read_frames(clip) if sampler.should_sample(frame[0])]
    np.testing.assert_equal(list(VideoReader(clip, rate_hz, thread_count)), expected)


def test_seek_matches_sequential_read():
    clip = write_clip(
        Path("a.mp4"),
        make_noise_frames(150),
        prepare=lambda s: setattr(s.codec_context, "gop_size", 12),
    )
    frames = list(read_frames(clip))
    for index in (0, 77, 149):
        np.testing.assert_array_equal(
            read_frame_at(clip, frames[index][0] + 0.01), frames[index][1]
        )
    assert read_duration(clip) == pytest.approx(6.0, abs=0.041)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix_is_applied(degrees, mirrored):
    def set_rotation(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    actual = read_frame_at(write_clip(Path("a.mp4"), [CORNER_FRAME] * 2, prepare=set_rotation), 0)
    expected = np.rot90(CORNER_FRAME, degrees // 90)[:, :: -1 if mirrored else 1]
    np.testing.assert_allclose(find_blocks(actual), find_blocks(expected), atol=1)


def test_pixel_aspect_ratio_is_applied():
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert read_frame_at(
        write_clip(Path("a.mp4"), make_walking_frames(2), prepare=set_aspect_ratio), 0
    ).shape == (120, 480, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_truncated_file_yields_decodable_frames_and_warning(name):
    frames = list(np.random.default_rng(0).integers(0, 256, (150, 48, 48, 3), np.uint8))
    options = {"movflags": "faststart"} if name == "a.mp4" else None
    clip = write_clip(Path(name), frames, options=options)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    reader = VideoReader(clip, 10)
    assert 20 < len(list(reader)) < 40
    assert "cut off" in reader.warning
    assert read_duration(clip) == pytest.approx(reader.duration_seconds, abs=0.2)


@pytest.mark.parametrize("name", ["a.mp4", "a.jpg", "a.heic", "a.avi"])
@pytest.mark.parametrize("content", [b"", b"some text\n" * 50, None])
def test_invalid_media_raises_single_line_error(name, content):
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(HomeactError, match=name) as caught:
        list(read_frames(Path(name), 10))
    assert "\n" not in str(caught.value)


def test_longer_audio_stream_is_not_truncation():
    with av.open("a.mkv", "w") as container:
        video, audio = container.add_stream("mpeg4", 25), container.add_stream("pcm_s16le", 8000)
        video.codec_context.height, video.codec_context.width = 120, 240
        audio.codec_context.layout = "mono"
        container.mux(
            [*video.encode(av.VideoFrame.from_ndarray(CORNER_FRAME)), *video.encode(None)]
        )
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), layout="mono")
        samples.sample_rate = 8000
        container.mux([*audio.encode(samples), *audio.encode(None)])
    reader = VideoReader(Path("a.mkv"))
    assert (len(list(reader)), reader.warning) == (1, "")


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("RGBA", "png"), ("P", "png")]
)
def test_all_image_modes_convert_to_rgb(mode, suffix):
    Image.fromarray(CORNER_FRAME).convert(mode).save(f"a.{suffix}")
    [(timestamp, rgb)] = read_frames(Path(f"a.{suffix}"), 10)
    assert timestamp == read_duration(Path(f"a.{suffix}")) == 0
    np.testing.assert_allclose(rgb, CORNER_FRAME, atol=8)


def test_sixteen_bit_gray_is_scaled_and_transparency_is_white():
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save("deep.png")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save("clear.png")
    assert (read_frame_at(Path("deep.png"), 0) == 128).all()
    assert (read_frame_at(Path("clear.png"), 0) == 255).all()


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(CORNER_FRAME)).save("a.JPG", exif=exif)
    np.testing.assert_allclose(read_frame_at(Path("a.JPG"), 0), CORNER_FRAME, atol=8)


def test_find_media_skips_hidden_files_and_symlink_loops(tmp_path):
    names = ["b/2.MOV", "a.jpg", "._a.jpg", "Thumbs.db", ".git/3.mp4", "__MACOSX/4.mp4", "5.txt"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("b/loop").symlink_to(tmp_path)
    assert find_media(Path()) == [Path("a.jpg"), Path("b/2.MOV")]


@pytest.mark.parametrize(
    ("name", "shape", "start", "duration"),
    [
        ("edit_list.mp4", (1080, 1920), 1.0, 10.0),
        ("fragmented.mp4", (720, 1080), 0.067, 1.068),
        ("hevc_10bit.mp4", (1080, 1920), 0, 0.3),
        ("non_square_pixels.mpg", (288, 501), 0, 1.48),
        ("portrait.mp4", (1080, 720), 0, 1.001),
        ("sideways movie.mov", (640, 480), 0, 1.04),
    ],
)
def test_unusual_real_videos_have_correct_shape_and_times(real_data, name, shape, start, duration):
    reader = VideoReader(real_data / "odd_videos" / name, 1)
    first_timestamp, rgb = list(reader)[0]  # noqa: RUF015 (the duration is known only at the end)
    assert rgb.shape[:2] == shape
    assert (first_timestamp, reader.duration_seconds) == pytest.approx((start, duration), abs=0.001)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("audio_only.mp4", "no video"), ("broken.mp4", "corrupt"), ("empty.flv", "empty")],
)
def test_unplayable_real_files_raise_with_reason(real_data, name, reason):
    with pytest.raises(HomeactError, match=reason):
        read_duration(real_data / "odd_videos" / name)
