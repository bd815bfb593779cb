"""Alpha, timestamps, audio codecs, untagged color and file extensions of video inputs."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from celwright import CelwrightError
from support.images import abs_difference
from support.video import make_pan_frames, read_animation, read_video, transcode, write_video

VIDEO_SUFFIXES = [".mp4", ".mov", ".mkv", ".webm"]
FLASH_TIME = 0.4  # seconds


def write_sync_clip(path, start=0, codec="aac", sample_rate=48_000, layout="mono", audio_lead=0, video_codec="libx264"):
    """Write 1 s of video that turns white at FLASH_TIME, when a 440 Hz tone also starts."""
    with av.open(path, "w") as output:
        video = output.add_stream(video_codec, 25, width=32, height=32)
        audio = output.add_stream(codec, sample_rate, layout=layout, options={"strict": "-2"})
        if codec.startswith("wma"):
            audio.codec_context.bit_rate = 64_000
        times = np.arange(round((1 + audio_lead) * sample_rate)) / sample_rate - audio_lead
        wave = 0.5 * np.sin(2 * np.pi * 440 * times) * (times >= FLASH_TIME)
        samples = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
        samples.sample_rate, samples.time_base = sample_rate, Fraction(1, sample_rate)
        samples.pts = round((start - audio_lead) * sample_rate)
        packets = [*audio.encode(samples), *audio.encode(None)]
        for index in range(25):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 255 * (index / 25 >= FLASH_TIME), np.uint8))
            frame.pts = 25 * start + index
            packets += video.encode(frame)
        packets += video.encode(None)
        output.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return path


def find_flash_times(path):
    frames, times = read_video(path)
    return [times[index] for index in range(1, len(frames)) if frames[index].mean() - frames[index - 1].mean() > 128]


def find_tone_onsets(path):
    loud_times = [-1]
    resampler = av.AudioResampler("fltp", "mono")
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            for mono in resampler.resample(frame):
                loud_indices = np.flatnonzero(np.abs(mono.to_ndarray()[0]) > 0.15)
                loud_times += list(mono.time + loud_indices[:1] / mono.sample_rate)
    return [loud_times[index + 1] for index in np.flatnonzero(np.diff(loud_times) > 0.2)]


def get_duration(path):
    with av.open(path) as container:
        return container.duration / av.time_base


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
@pytest.mark.parametrize(("name", "start"), [("in.mts", 600), ("in.ts", 95_443), ("in.mkv", 600), ("in.mp4", 5)])
def test_start_time_is_rebased_to_zero(tmp_path, name, start, suffix):
    """95,443 s is less than a second before the 33-bit MPEG clock wraps."""
    output = transcode(write_sync_clip(tmp_path / name, start), tmp_path / f"out{suffix}")
    assert read_video(output)[1] == pytest.approx(np.arange(25) / 25, abs=0.025)
    assert get_duration(output) == pytest.approx(1, abs=0.06)
    assert find_tone_onsets(output) == pytest.approx(find_flash_times(output), abs=0.025)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize("audio_lead", [0.5, -0.3])
def test_audio_offset_is_kept(tmp_path, audio_lead, suffix):
    output = transcode(write_sync_clip(tmp_path / "in.ts", 60, audio_lead=audio_lead), tmp_path / f"out{suffix}")
    expected = pytest.approx([FLASH_TIME + max(audio_lead, 0)], abs=0.03)
    assert (find_flash_times(output), find_tone_onsets(output)) == (expected, expected)


@pytest.mark.parametrize("suffix", [".mkv", ".webm"])
@pytest.mark.parametrize("audio_lead", [0, 1.5], ids=["one-page", "several-pages"])
@pytest.mark.parametrize("codec", ["flac", "libopus"])
def test_ogg_start_time_is_rebased_to_zero(tmp_path, codec, audio_lead, suffix):
    source = write_sync_clip(tmp_path / "in.ogv", 600, codec, audio_lead=audio_lead, video_codec="libvpx")
    output = transcode(source, tmp_path / f"out{suffix}")
    expected = pytest.approx([FLASH_TIME + audio_lead], abs=0.03)
    assert (find_flash_times(output), find_tone_onsets(output)) == (expected, expected)


def test_chained_ogg_is_rejected(tmp_path):
    source = write_video(tmp_path / "in.ogv", make_pan_frames(2), codec="libvpx")
    source.write_bytes(source.read_bytes() * 2)
    with pytest.raises(CelwrightError, match="several Ogg files concatenated"):
        transcode(source, tmp_path / "out.mp4")


AUDIO_INPUTS = [
    ("in.avi", "pcm_alaw", 8000, "mono"),
    ("in.mov", "pcm_mulaw", 11_025, "stereo"),
    ("in.mov", "adpcm_ima_qt", 22_050, "mono"),
    ("in.mov", "pcm_s24le", 88_200, "quad"),
    ("in.mkv", "libmp3lame", 8000, "mono"),
    ("in.mkv", "flac", 96_000, "stereo"),
    ("in.mkv", "ac3", 44_100, "5.1(side)"),
    ("in.mkv", "libopus", 48_000, "stereo"),
    ("in.m2ts", "pcm_bluray", 48_000, "stereo"),
    ("in.ts", "mp2", 32_000, "stereo"),
]


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
@pytest.mark.parametrize(("name", "codec", "sample_rate", "layout"), AUDIO_INPUTS)
def test_audio_codec_converts_to_every_container(tmp_path, name, codec, sample_rate, layout, suffix):
    source = write_sync_clip(tmp_path / name, 0, codec, sample_rate, layout, video_codec="mpeg2video")
    output = transcode(source, tmp_path / f"out{suffix}")
    assert find_tone_onsets(output) == pytest.approx(find_flash_times(output), abs=0.03)
    assert len(find_tone_onsets(output)) == 1


def test_matroska_alaw_without_a_sample_rate_is_transcoded(tmp_path):
    """Rewrite an 8-bit PCM track as A_MS/ACM, whose format is only in its WAVEFORMATEX."""
    source = write_sync_clip(tmp_path / "in.mkv", 0, "pcm_u8", 8000)
    data = source.read_bytes()
    start = data.index(b"\x86\x8dA_PCM/INT/LIT")
    end = data.index(b"\x62\x64\x81\x08", start) + 4  # BitDepth, the last child of the Audio element
    wave_format = bytes.fromhex("0600 0100 401f0000 401f0000 0100 0800")
    track = b"\x86\x88A_MS/ACM" + b"\x63\xa2\x90" + wave_format + b"\x83\x81\x02"
    padding = end - start - len(track) - 2
    source.write_bytes(data[:start] + track + bytes([0xEC, 0x80 + padding]) + bytes(padding) + data[end:])
    with av.open(transcode(source, tmp_path / "out.mkv")) as container:
        assert container.streams.audio[0].codec_context.name == "aac"
        assert sum(frame.samples for frame in container.decode(audio=0)) == pytest.approx(48_000, abs=2048)


def join_by_stream_copy(source, target, count):
    """Like FFmpeg's concat demuxer: audio_format copy starts 1 s later, and overlapping audio repeats a timestamp."""
    with av.open(target, "w") as output:
        last_dts = -1000
        for copy_index in range(count):
            with av.open(source) as container:
                if not copy_index:
                    streams = [output.add_stream_from_template(stream) for stream in container.streams]
                for packet in container.demux():
                    if packet.size:
                        packet.pts += 1000 * copy_index
                        packet.dts = packet.pts
                        if packet.stream.type == "audio":
                            packet.pts = packet.dts = last_dts = max(packet.pts, last_dts)
                        packet.stream = streams[packet.stream.index]
                        output.mux(packet)
    return target


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_repeated_audio_timestamps_stay_in_sync(tmp_path, suffix):
    part = write_sync_clip(tmp_path / "part.mkv", sample_rate=32_000, start=1, video_codec="mpeg4")
    output = transcode(join_by_stream_copy(part, tmp_path / "in.mkv", 5), tmp_path / f"out{suffix}")
    assert np.diff(find_flash_times(output)) == pytest.approx([1] * 4, abs=0.002)
    assert find_tone_onsets(output) == pytest.approx(find_flash_times(output), abs=0.04)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize(("name", "codec"), [("in.ts", "aac"), ("in.mpg", "mp2")])
def test_concatenated_mpeg_streams_play_in_sequence(tmp_path, name, codec, suffix):
    source = tmp_path / name
    parts = [write_sync_clip(source, start, codec, video_codec="mpeg2video").read_bytes() for start in (5, 5, 900, 1)]
    source.write_bytes(b"".join(parts))
    output = transcode(source, tmp_path / f"out{suffix}")
    assert len(read_video(output)[0]) == 100
    assert np.diff(find_flash_times(output)) == pytest.approx([1] * 3, abs=0.06)
    assert find_tone_onsets(output) == pytest.approx(find_flash_times(output), abs=0.04)


def test_audio_format_change_is_resampled(tmp_path):
    source = tmp_path / "in.ts"
    formats = [(48_000, "stereo"), (32_000, "mono")]
    source.write_bytes(
        b"".join(write_sync_clip(source, 1, "mp2", *audio_format).read_bytes() for audio_format in formats)
    )
    output = transcode(source, tmp_path / "out.mp4")
    assert find_tone_onsets(output) == pytest.approx(find_flash_times(output), abs=0.04)
    assert len(find_tone_onsets(output)) == 2


def test_transport_stream_starts_at_its_first_keyframe(tmp_path):
    source = write_video(tmp_path / "in.ts", make_pan_frames(30), gop_size=10)
    with av.open(source) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    source.write_bytes(source.read_bytes()[offsets[3] :])
    assert read_video(transcode(source, tmp_path / "out.mp4"))[1] == pytest.approx(np.arange(20) / 25)


def test_transport_stream_with_lost_packets_is_reported(tmp_path, caplog):
    source = write_video(tmp_path / "in.ts", make_pan_frames(10))
    data = source.read_bytes()
    source.write_bytes(data[: 188 * 10] + data[188 * 14 :])
    assert len(read_video(transcode(source, tmp_path / "out.mp4"))[0]) == 10
    assert "concealed damage" in caplog.text


ALPHA_INPUTS = [
    ("in.webm", "libvpx-vp9", "yuva420p"),
    ("in.mkv", "libvpx", "yuva420p"),
    ("in.mov", "prores_ks", "yuva444p10le"),
    ("in.mov", "qtrle", "argb"),
    ("in.mov", "png", "rgba"),
    ("in.mkv", "ffv1", "yuva420p"),
    ("in.avi", "utvideo", "gbrap"),
]


@pytest.mark.parametrize(("name", "codec", "pixel_format"), ALPHA_INPUTS)
def test_alpha_is_kept_or_composited_on_white(tmp_path, name, codec, pixel_format):
    pixels = np.array([[(200, 40, 40, 255)] * 16 + [(0, 0, 255, 0)] * 16] * 32, np.uint8)
    options = {"options": {"auto-alt-ref": "0"}} if codec == "libvpx" else {}
    source = write_video(tmp_path / name, [pixels] * 2, codec=codec, pixels=pixel_format, **options)
    opaque = read_video(transcode(source, tmp_path / "out.mp4"))[0][1]
    assert abs_difference(opaque[16, [4, 28]], [(200, 40, 40), (255, 255, 255)]).max() <= 6
    webm = transcode(source, tmp_path / "out.webm")
    for path, target in [(source, "out.gif"), (source, "out.webp"), (webm, "webm.webp")]:
        frame = read_animation(transcode(path, tmp_path / target))[0][-1]
        assert abs_difference(frame[16, 4], (200, 40, 40, 255)).max() <= 8
        assert frame[16, 28, 3] <= 2


def test_zero_padding_in_32_bit_avi_is_not_alpha(tmp_path):
    pixels = np.full((16, 16, 4), (200, 40, 40, 0), np.uint8)
    source = write_video(tmp_path / "in.avi", [pixels] * 2, codec="rawvideo", pixels="bgra")
    assert abs_difference(read_video(transcode(source, tmp_path / "out.mp4"))[0], (200, 40, 40)).max() <= 4


@pytest.mark.parametrize(
    ("width", "height", "matrix", "tags"),
    [
        (1280, 16, "itu709", {}),
        (16, 720, "itu709", {}),
        (1024, 16, "itu601", {}),
        (16, 576, "itu601", {}),
        (1280, 16, "itu601", {"colorspace": 6}),
        (16, 16, "bt2020", {"colorspace": 9}),
        (1280, 16, "itu601", {"codec": "mjpeg", "pixels": "yuvj420p", "color_range": 2}),
    ],
)
def test_color_matrix_follows_tag_or_frame_size(tmp_path, width, height, matrix, tags):
    frames = [np.full((height, width, 3), (30, 200, 60), np.uint8)] * 2
    source = write_video(tmp_path / "in.mov", frames, matrix=matrix, **tags)
    assert abs_difference(read_video(transcode(source, tmp_path / "out.mp4"))[0], (30, 200, 60)).max() <= 5


def test_directory_run_converts_every_container(cli):
    codecs = {"mpeg": "mpeg1video", "vob": "mpeg2video", "ts": "libx264", "ogv": "libvpx", "asf": "wmv2"}
    codecs |= {"mxf": "mpeg2video", "m2v": "mpeg2video", "h264": "libx264", "y4m": "wrapped_avframe", "nut": "ffv1"}
    codecs |= {"ivf": "libvpx", "f4v": "libx264"}
    Path("in").mkdir()
    for extension, codec in codecs.items():
        write_video(f"in/clip.{extension}", make_pan_frames(4), codec=codec)
    assert cli("lines", "in", "-o", "out/", "--scale", "native").status == 0
    times = {extension: read_video(f"out/clip.{extension}.lines.mp4")[1] for extension in codecs}
    assert times == dict.fromkeys(codecs, pytest.approx([0, 0.04, 0.08, 0.12], abs=0.002))
