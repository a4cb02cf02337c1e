"""--track: resources other than the heap, each against the real kernel object or library."""


def figures(recording, resource, *path):
    """How many were created below these frames, and how many of those were never released."""
    return tuple(recording.total(*path, metric=metric, options=("--resource", resource))
                 for metric in ("calls", "unfreed"))


def track(lab, trackers, *command, **options):
    return lab.record(*command, options=["--track", trackers], **options)


def test_threads_never_joined_or_detached(lab):
    recording = track(lab, "thread", lab.build("trackers/threads.c"))
    assert figures(recording, "thread", "joined") == (6, 0)
    assert figures(recording, "thread", "self_detached") == (100, 0)
    assert figures(recording, "thread", "born_detached") == (0, 0)
    assert figures(recording, "thread", "forgotten") == (2, 2)
    assert recording.report["heap"]["calls"] == 0


def test_a_mistyped_tracker_is_refused(lab):
    result = lab.heaptally("run", "--track", "memory,thred", "true", status=125)
    assert "did you mean thread?" in result.stderr
    assert "neither joined nor detached" in lab.heaptally("run", "--track", "list").stdout
