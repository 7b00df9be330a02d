"""Frames and files leave the same columns of numbers out of the model."""

import numpy as np
import pytest

from unmingle.containers import open_container
from unmingle.media.table.reading import measured_columns, read_table
from unmingle.media.table.table import Options

STEPS = np.arange(12.0)
SHUFFLED = np.random.default_rng(0).permutation(STEPS) ** 2
LABELS = {
    "customer_id": SHUFFLED,
    "zip": 90_000 + SHUFFLED,
    "Order No.": SHUFFLED,
    "n": np.where(STEPS == 4, np.nan, STEPS),
    "order date": 45_000 + SHUFFLED,
    "day": 45_000 + 7 * STEPS,
    "created_at": 1.7e9 + SHUFFLED,
    "a": 20240101 + 2 * STEPS,
    "b": 202307 + 100 * STEPS,
    "c": 202401311200 + 5 * STEPS,
}
MEASUREMENTS = {
    "monthly_income": 30_000 + 100 * SHUFFLED,
    "rides per day": 30_000 + 100 * SHUFFLED,
    "sales to date": SHUFFLED,
    "year_to_date": SHUFFLED,
    "NO": SHUFFLED,
    "price": 200_000 + 1000 * SHUFFLED,
}
COLUMNS = LABELS | MEASUREMENTS


def test_a_file_carries_its_ids_and_times(tmp_path):
    path, values = tmp_path / "in.csv", np.column_stack(list(COLUMNS.values()))
    np.savetxt(path, values, "%.0f", ",", header=",".join(COLUMNS), comments="")
    table = read_table(path, Options())
    assert [table.names[at] for at in measured_columns(table, ())] == list(MEASUREMENTS)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_carries_the_same(library):
    assert open_container(pytest.importorskip(library).DataFrame(COLUMNS)).carried == tuple(LABELS)
