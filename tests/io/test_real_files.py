"""Files that MATLAB wrote, against facts read from them by Octave and bare h5py."""

import json

import numpy as np
import pytest
import scipy.io

from ftmv.io import Opaque, load, save, structure_kind
from tests.io.support import assert_same

STRUCTURE_FILES = [
    *("raw_eeg_v7", "raw_eeg_v73", "raw_ctf_shifted_times_v7", "raw_one_channel_v7"),
    *("timelock_neuromag_v7", "timelock_neuromag_v73", "timelock_cell_v7", "timelock_one_trial_v7"),
    *("freq_one_channel_v7", "freq_tfr_v7", "freq_stray_time_v7", "comp_v7"),
    *("source_inside_indices_v7", "source_inside_logical_v7", "volume_v7"),
    *("neighbours_ctf151_v7", "layout_ctf151_v7"),
]
OTHER_FILES = ["matlab_tables_v7", "matlab_tables_v73", "matlab_types_v73"]
DTYPES = {"double": np.float64, "single": np.float32, "logical": np.bool_}

# mat-io reports the rounding of the timetables' times.
pytestmark = pytest.mark.filterwarnings("ignore::matio.utils.matclass.MatConvertWarning")


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "fieldtrip"


@pytest.fixture(scope="module")
def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_every_file_of_the_manifest_is_tested(manifest):
    assert set(manifest) == {f"{name}.mat" for name in STRUCTURE_FILES + OTHER_FILES}


def facts_of(data, stated):
    """Return how to read each fact of the manifest from a loaded structure."""

    def main(trial=1):
        field = data[stated["field"]]
        return field[trial - 1] if isinstance(field, list) else field

    def ends(axis):
        return [axis[0], axis[-1]]

    def value(place):
        number = float(main(place.get("trial", 1))[tuple(np.array(place["at"]) - 1)])
        return {**place, "value": None if np.isnan(number) else number}

    def inside():
        return np.flatnonzero(data.inside) + 1 if data.inside.dtype == bool else data.inside

    def class_of(array):
        return next(name for name, dtype in DTYPES.items() if array.dtype == dtype)

    facts = {
        "kind": lambda: structure_kind(data),
        "dimord": lambda: data.get("dimord"),
        "trials": lambda: len(data.trial) if "trial" in data else None,
        "size": lambda: list(main().shape),
        "class": lambda: class_of(main()),
        "nans": lambda: np.isnan(main()).sum(),
        "true_count": lambda: main().sum(),
        "values": lambda: [value(place) for place in stated["values"]],
        "labels": lambda: len(data.label),
        "first_label": lambda: data.label[0],
        "last_label": lambda: data.label[-1],
        "time": lambda: ends(data.time[0] if isinstance(data.time, list) else data.time),
        "last_trial_time": lambda: ends(data.time[-1]),
        "freq": lambda: ends(data.freq),
        "trialinfo_size": lambda: list(data.trialinfo.shape),
        "topo_size": lambda: list(data.topo.shape),
        "dim": lambda: data.dim.tolist(),
        "inside_class": lambda: class_of(data.inside),
        "inside_count": lambda: len(inside()),
        "first_inside": lambda: inside()[0],
    }
    if stated["kind"] == "neighbours":
        facts |= {
            "size": lambda: list(data.shape),
            "first_label": lambda: data[0].label,
            "last_label": lambda: data[-1].label,
            "first_neighbours": lambda: data[0].neighblabel,
            "links": lambda: sum(len(one.neighblabel) for one in data),
        }
    return facts


@pytest.mark.parametrize("name", STRUCTURE_FILES)
def test_structures_have_the_stated_facts(folder, manifest, name):
    variables = load(folder / f"{name}.mat")
    assert list(variables) == manifest[f"{name}.mat"]["variables"]
    for stated in manifest[f"{name}.mat"]["structures"]:
        variable, _, index = stated["variable"].rstrip("}").partition("{")
        data = variables[variable][int(index) - 1] if index else variables[variable]
        facts = facts_of(data, stated)
        for fact in stated.keys() - {"variable", "field"}:
            assert facts[fact]() == stated[fact], fact


@pytest.mark.parametrize("name", OTHER_FILES[:2])
def test_tables_and_categoricals(folder, manifest, name):
    variables = load(folder / f"{name}.mat")
    assert list(variables) == manifest[f"{name}.mat"]["variables"]
    assert variables.table_var_names.to_dict("list") == {"X": [10, 20, 30], "Y": [100, 200, 300]}
    np.testing.assert_array_equal(variables.table_nan.Var1, [1.1, np.nan, 3.3])
    assert variables.table_nan.Var2.tolist() == ["A", "", "C"]
    assert np.asarray(variables.cat_scalar).tolist() == [["red", "green", "blue", "red"]]


def test_matlab_types(folder, manifest):
    variables = load(folder / "matlab_types_v73.mat")
    assert list(variables) == manifest["matlab_types_v73.mat"]["variables"]
    assert variables.complex_array.tolist() == [1 + 2j, 2 + 4j, 4 + 8j]
    assert variables.logical_array.dtype == bool
    assert variables.logical_array.tolist() == [True, False, True]
    assert variables.char_array.tolist() == ["ab", "cd", "ef"]
    assert variables.sparse_rec_col.toarray().tolist() == [[1, 0, 0, 2], [0, 3, 0, 0]]
    assert variables.struct_array.shape == (1, 2)
    assert [one.id for one in variables.struct_array] == [1.0, 2.0]


@pytest.mark.parametrize("name", ["raw_eeg", "timelock_neuromag"])
def test_both_versions_load_equal(folder, name):
    assert_same(load(folder / f"{name}_v7.mat"), load(folder / f"{name}_v73.mat"))


@pytest.mark.filterwarnings("ignore:The table")
@pytest.mark.parametrize("name", STRUCTURE_FILES + OTHER_FILES)
def test_load_then_save_changes_nothing(folder, name, version, tmp_path):
    variables = load(folder / f"{name}.mat")
    # Thousands of fields only make it slow.
    variables.pop("struct_even_larger", None)
    save(tmp_path / "again.mat", version, **variables)
    assert_same(load(tmp_path / "again.mat"), variables)


def assert_same_in_scipy(first, second, where):
    first, second = np.asarray(first), np.asarray(second)
    assert (first.shape, first.dtype.names) == (second.shape, second.dtype.names), where
    if first.dtype.names:
        for name in first.dtype.names:
            assert_same_in_scipy(first[name], second[name], f"{where}.{name}")
    elif first.dtype == object:
        for pair in zip(first.flat, second.flat, strict=True):
            assert_same_in_scipy(*pair, where)
    else:
        np.testing.assert_array_equal(first, second, where, strict=True)


@pytest.mark.parametrize("name", [name for name in STRUCTURE_FILES if name.endswith("v7")])
def test_scipy_reads_the_saved_copy_as_it_reads_the_original(folder, name, tmp_path):
    variables = load(folder / f"{name}.mat")
    save(tmp_path / "again.mat", **variables)
    original, again = (
        scipy.io.loadmat(path, mat_dtype=True, chars_as_strings=False)
        for path in (folder / f"{name}.mat", tmp_path / "again.mat")
    )
    for variable in variables:
        assert_same_in_scipy(original[variable], again[variable], variable)


def opaque_values(value):
    if isinstance(value, Opaque):
        yield value
    elif isinstance(value, list) or hasattr(value, "keys"):
        for item in value if isinstance(value, list) else value.values():
            yield from opaque_values(item)


@pytest.mark.parametrize("name", ["timelock_neuromag_v7", "timelock_neuromag_v73"])
def test_a_function_handle_is_kept_unopened(folder, name):
    handles = list(opaque_values(load(folder / f"{name}.mat").data.cfg))
    assert {(handle.classname, handle.problem) for handle in handles} == {("function_handle", "")}


@pytest.mark.parametrize("name", OTHER_FILES[:2])
@pytest.mark.parametrize(
    ("variable", "lost"),
    [("table_with_attrs", "VariableUnits"), ("table_multi_col_data", "grouping of columns")],
)
def test_what_a_table_loses_is_named(folder, name, variable, lost, tmp_path):
    table = load(folder / f"{name}.mat", variable)[variable]
    with pytest.warns(UserWarning, match=f"data.trialinfo is saved without .*{lost}"):
        save(tmp_path / "table.mat", data={"trialinfo": table})


def test_digits_are_usable_directly(shared):
    path = shared / "data" / "69digits" / "69digits.mat"
    digits, reference = load(path), scipy.io.loadmat(path, mat_dtype=True)
    assert digits["X"].shape == (100, 3092)
    np.testing.assert_array_equal(digits["X"], reference["X"], strict=True)
    np.testing.assert_array_equal(digits["Y"], reference["Y"].ravel(), strict=True)
