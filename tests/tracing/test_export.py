import itertools
import json

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.core.events.event import Event, Finished
from tensorlab.ops import relu
from tensorlab.tracing.lanes import by_lane

NAME = 'a "name"\\ of é\n'


def saved(trace, folder):
    trace.save(folder / "run.json")
    text = (folder / "run.json").read_text(encoding="utf-8")
    return json.loads(text, parse_constant=pytest.fail)["traceEvents"]


def test_the_file_is_trace_event_json(device, tmp_path):
    with tl.Trace() as trace:
        x = tl.Tensor(np.ones(1000, "float32"), device=device, name=NAME)
        for _ in range(50):
            relu(x, out=x).prefetch()
        device.synchronize()
        assert x[0] == 1
        x.dispose()
    records = saved(trace, tmp_path)
    assert all({"name", "ph", "ts", "pid", "tid"} <= set(record) for record in records)
    assert min(record["ts"] for record in records) == 0
    lanes = {r["args"]["name"]: r["tid"] for r in records if r["name"] == "thread_name"}
    assert list(lanes) == ["host", device.name, "events"]

    slices = {n: [r for r in records if (r["ph"], r["tid"]) == ("X", t)] for n, t in lanes.items()}
    for lane in slices.values():
        assert all(a["ts"] <= a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(lane))
    assert [r["cat"] for r in slices[device.name]] == ["copy", *["run", "copy"] * 50]
    assert {r["args"]["tensor"] for r in slices[device.name]} == {NAME}
    assert [r["args"]["held"] for r in records if r["ph"] == "C"] == [4000, 0]
    assert "element_download" in [r["name"] for r in records if r.get("cat") == "finding"]


@pytest.mark.filterwarnings("ignore:This trace saw no event")
def test_an_empty_trace_and_a_missing_folder(tmp_path):
    assert {record["ph"] for record in saved(tl.Trace(), tmp_path)} == {"M"}
    with pytest.raises(FileNotFoundError, match="make its folder"):
        tl.Trace().save(tmp_path / "missing" / "run.json")


def laid_out(*events):
    lanes = by_lane(events)
    return {lane: [(s.activity, s.start, s.end) for s in found] for lane, found in lanes.items()}


class Queued:
    def __init__(self, *times):
        self.times = lambda: times


def test_a_read_is_split_and_a_late_period_is_moved_back():
    assert laid_out(
        Event("kernel", device="gpu", time=10, seconds=1, timing=Queued(10, 12, 16)),
        Event("download", device="gpu", time=11, seconds=7, timing=Queued(11, 15, 18)),
    ) == {
        "host": [("enqueue", 0, 1), ("wait", 1, 5), ("copy", 5, 8)],
        "gpu": [("run", 1, 5), ("copy", 5, 8)],
    }


def test_a_fallback_runs_between_its_transfers():
    assert laid_out(
        Event("download", device="cpu", time=0, seconds=1, timing=Finished(0, 0, 1)),
        Event("upload", device="cpu", time=4, seconds=1, timing=Finished(4, 4, 5)),
        Event("fallback", time=0, seconds=5),
    )["host"] == [("copy", 0, 1), ("run", 1, 4), ("copy", 4, 5)]
