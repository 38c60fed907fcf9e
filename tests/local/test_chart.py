import math

from hypothesis import given, settings
from hypothesis import strategies as st

from livefactors.local.demo.chart import chart


def test_a_falling_line_runs_from_the_top_left_to_the_bottom_right():
    drawn = chart([0, 1], {"green": [2, 1]}, width=9, rows=2)
    assert drawn.plain.splitlines() == [" 2.00 │⠹⡄", " 1.00 │ ⢳"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1e12) | st.just(math.nan)), min_size=1),
    st.integers(12, 50),
)
def test_any_values_fill_exactly_the_space_given(points, width):
    xs, values = zip(*sorted(points, key=lambda point: point[0]), strict=True)
    lines = chart(xs, {"green": values}, width, rows=6).plain.split("\n")
    assert [len(line) for line in lines] == [width] * 6
