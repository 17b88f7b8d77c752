"""What a page shows can be typed back, in REST, on pages and on the command line."""

import html
import json
import re
import uuid

import pytest

from support.commands import output_of, run_command
from support.records import new_kernel, new_run, result
from tunebase._display.labels import short_key, shortened
from tunebase._display.shapes import read_shape, shape_of
from tunebase._display.values import pairs

KEY = {"M": 512, "dtypes": ["torch.float16", "a b=c"], "mode": "two words", "empty": "", "B": 2}
SPECIALIZATION = {"T": 4096, "B": 4}
DEVICES = ("Z20", "Z200", "Z200 NVL", "GZ200 480GB", "Z100 80GB HBM3", "Z300 NVL", "Z400 PCIe", "Z400 SXM4")


@pytest.fixture(scope="module")
def fleet(shared_server):
    """A kernel's name, and the id of its run on each device. The last two ids start alike."""
    kernel, start = new_kernel(), uuid.uuid4().hex[:8]
    ids = {name: str(uuid.uuid4()) for name in DEVICES}
    ids |= {name: start + ids[name][8:] for name in DEVICES[-2:]}
    for name, run_id in ids.items():
        run = new_run(id=run_id, device={"name": f"NVIDIA {name}"}, tuner="triton", host=f"Host-{kernel}")
        results = [
            result(0, kernel, key=KEY, specialization=SPECIALIZATION),
            result(1, kernel, key={"M": 64}),
        ]
        shared_server.post(run, results)
    return kernel, ids


def links(text):
    return {
        name: html.unescape(address) for address, name in re.findall(r'<a href="([^"]*)">([^<]*)</a>', text)
    }


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("z100", "Z100 80GB HBM3"),
        ("z100 hbm3", "Z100 80GB HBM3"),
        ("Z20", "Z20"),
        ("z200", "Z200"),
        ("z200nvl", "Z200 NVL"),
        ("gz200", "GZ200 480GB"),
        ("z10", None),
        ("z300", None),
        ("NVIDIA Z100", None),
    ],
)
def test_a_part_of_a_name_means_one_model_and_never_a_similar_one(shared_server, fleet, typed, meant):
    found = shared_server.items("runs", kernel=fleet[0], device=typed)
    assert [run["device"] for run in found] == [f"NVIDIA {meant}"] * bool(meant)


def test_an_ambiguous_name_lists_the_choices_unless_other_filters_settle_it(shared_server, fleet):
    kernel, ids = fleet
    answer = shared_server.http.get("/v1/best", params={"device": "z400"})
    assert answer.status_code == 422
    assert "'NVIDIA Z400 PCIe', 'NVIDIA Z400 SXM4'" in answer.json()["detail"]
    page = shared_server.http.get("/runs", params={"device": "z400", "kernel": kernel}).text
    assert links(page)["NVIDIA Z400 PCIe"] == f"?device=NVIDIA+Z400+PCIe&kernel={kernel}"
    whole = ids["Z400 SXM4"]
    assert links(shared_server.http.get(f"/runs/{whole[:8]}").text)[whole] == f"/runs/{whole}"
    assert [run["run_id"] for run in shared_server.items("runs", run=whole[:8], device="z400 sxm4")] == [
        whole
    ]


def test_a_whole_name_is_completed_only_where_it_finds_nothing(shared_server):
    both, one = new_kernel(), new_kernel()
    for name, kernels in ("Z500", [both]), ("Z500 80GB", [both, one]):
        results = [result(seq, kernel) for seq, kernel in enumerate(kernels)]
        shared_server.post(new_run(device={"name": f"NVIDIA {name}"}), results)
    for kernel, meant in (both, "NVIDIA Z500"), (one, "NVIDIA Z500 80GB"):
        assert [each["device"] for each in shared_server.items("best", kernel=kernel, device="z500")] == [
            meant
        ]
    shown = {
        kernel: shared_server.http.get(f"/runs?device=z500&kernel={kernel}").text for kernel in (both, one)
    }
    assert links(shown[both])["NVIDIA Z500 80GB"] == f"?device=NVIDIA+Z500+80GB&kernel={both}"
    assert ("leaves out" in shown[both], "leaves out" in shown[one]) == (True, False)


def test_a_write_takes_no_guess(shared_server, fleet):
    asked = {"kernel": fleet[0], "device": "z100", "config.BLOCK": 64}
    assert shared_server.http.post("/v1/rulings", params=asked, json={"ruling": "ban"}).status_code == 404


def test_the_start_of_an_id_and_any_case(shared_server, fleet):
    kernel, ids = fleet
    whole = ids["Z20"]
    asked = {"run": whole[:8].upper(), "tuner": "Triton", "host": f"host-{kernel}", "status": "OK"}
    asked["kernel"] = shortened(kernel, 16)
    assert [each["run_id"] for each in shared_server.items("results", **asked)] == [whole] * 2
    assert whole in shared_server.http.get(f"/runs/{whole[:8]}").text
    assert shared_server.http.get(f"/runs/{uuid.uuid4().hex[:8]}").status_code == 404


def test_percentages_and_sides(shared_server, fleet):
    def compared(**asked):
        return shared_server.http.get("/v1/compare/environments", params={"kernel": fleet[0], **asked}).json()

    exact = compared(old="NVIDIA Z100 80GB HBM3", new="NVIDIA Z20", threshold="0.05")
    assert len(exact["items"]) == 2
    assert compared(old="z100", new="z20", threshold="5%") == exact
    assert "Both sides match" in compared(old="Triton 3.6", new="z100")["detail"]
    assert shared_server.http.get("/compare/environments", params={"percent": "5 %"}).status_code == 200
    mistyped = shared_server.http.get("/compare/environments/changes", params={"old": "z100", "new": "z300"})
    assert links(mistyped.text)["NVIDIA Z300 NVL"] == "?old=NVIDIA+Z100+80GB+HBM3&new=NVIDIA+Z300+NVL"


def test_a_printed_shape_finds_its_problem(shared_server, fleet):
    shape = shape_of(KEY, SPECIALIZATION)
    for text in pairs(shape), short_key(shape, 30), "T=4096, M=512", "specialization.B=4":
        assert [
            each["key"] for each in shared_server.items("best", kernel=fleet[0], device="z20", shape=text)
        ] == [KEY]
    assert shared_server.items("best", kernel=fleet[0], shape="M=64 T=4096") == []


def test_every_member_of_a_long_shape_must_match(shared_server):
    kernel, key = new_kernel(), {f"n{place}": place for place in range(70)}
    shared_server.post(new_run(), [result(0, kernel, key=key), result(1, kernel, key=key | {"n69": 0})])
    assert [each["seq"] for each in shared_server.items("results", kernel=kernel, shape=pairs(key))] == [0]


def test_shapes_that_are_typed_by_hand():
    assert read_shape("M=1,N=2  K=[1, 2],  'a b=c d'") == [
        ("M", "1"),
        ("N", "2"),
        ("K", "[1, 2]"),
        ("a b", "c d"),
    ]
    for text in "512", "=1", " ", "M=12…4":
        with pytest.raises(ValueError):  # noqa: PT011
            read_shape(text)


def test_a_suggestion_is_a_link_and_a_bad_value_keeps_the_form(shared_server, fleet):
    kernel = fleet[0]
    for path in "/runs", "/kernel", "/jobs":
        page = shared_server.http.get(path, params={"kernel": kernel + "<b>", "device": "Z20"}).text
        assert links(page)[kernel] == f"?kernel={kernel}&device=Z20"
        assert f"{kernel}<b>" not in page
    answer = shared_server.http.get("/", params={"kernel": kernel, "window": "soon"})
    assert answer.status_code == 422
    assert f'name="kernel" value="{kernel}"' in answer.text
    assert re.search(r'value="soon"[^>]*aria-invalid[^>]*></label>\s*<p[^>]*>window is minutes', answer.text)


def test_the_command_line_takes_the_same(shared_server, tmp_path):
    run, kernel = new_run(tuner="triton", device={"name": "NVIDIA Z900 80GB"}), new_kernel()
    results = [result(seq, kernel, key={"M": 512, "N": size}) for seq, size in enumerate((256, 512))]
    shared_server.post(run, results)
    typed = ["--run", run["id"][:8], "--device", "z900", "--tuner", "Triton", "--url", shared_server.url]
    for flag in "--shape", "--key":
        rows = json.loads(output_of("results", *typed, flag, "M=512 N=512", "--format", "json"))
        assert [row["seq"] for row in rows] == [1]
    asked = ["--kernel", kernel, "--key", "M=512 N=512", "--device", "z900", "--format", "json"]
    (suggested,) = json.loads(output_of("suggest", *asked, "--url", shared_server.url))
    assert (suggested["latency_ms"], suggested["borrowed"]) == (1, [])
    output_of("export", "--to", "bundle", *asked[:6], "--out", tmp_path / "b", "--url", shared_server.url)
    assert [each["key"] for each in json.loads((tmp_path / "b").read_text())["winners"]] == [
        {"M": 512, "N": 512}
    ]
    missed = run_command("results", *typed, "--kernel", kernel, "--shape", "M=512 N=51")
    assert "Close to it: 'M=512 N=512'" in missed.stderr
