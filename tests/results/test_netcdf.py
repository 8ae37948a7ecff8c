"""A result's file gives the numbers that were saved, or an error."""

import subprocess
import sys

import h5py
import pytest
import xarray as xr
from edited import FORMAT_1

import observerzoo as oz
from observerzoo.results.folder import set_aside_if_damaged


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "EP2.nc"
    oz.load(FORMAT_1 / "search/EP2.nc").save(path)
    return path.read_bytes()


@pytest.fixture
def path(whole, tmp_path):
    (tmp_path / "EP2.nc").write_bytes(whole)
    return tmp_path / "EP2.nc"


def zeroed(content, start, size=64):
    return content[:start] + bytes(size) + content[start + size :]


def test_no_zeroed_block_gets_through(whole, path):
    for start in range(48, len(whole) - 100, 997):
        if (damaged := zeroed(whole, start)) != whole:
            path.write_bytes(damaged)
            with pytest.raises(oz.InputError, match="damaged"):
                oz.load(path)


def test_other_programs_see_damage_to_the_draws(whole, path):
    with h5py.File(path) as file:
        start = file["posterior/mean_precision"].id.get_chunk_info(0).byte_offset
        assert file["posterior/mean_precision"].fletcher32
    path.write_bytes(zeroed(whole, start + 100))
    with pytest.raises(OSError, match="read"):
        xr.load_datatree(path, engine="h5netcdf")


def test_a_file_that_another_program_holds_or_has_edited_is_healthy(path):
    script = (
        "import sys, h5py\nwith h5py.File(sys.argv[1], 'r+') as f:\n print(flush=True); input()"
    )
    script += "; f['subjects/log_evidence'][0] = 7"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as holder:
        holder.stdout.readline()
        assert set_aside_if_damaged(path) is None
        assert oz.load(path).name == "EP2"
        holder.communicate(b"\n")
    assert oz.load(path).trace["subjects/log_evidence"][0] == 7
