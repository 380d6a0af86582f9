import numpy as np
import pytest

from avatar_addon.geometry import arrays

seeded = pytest.mark.parametrize("seed", range(4))


def shortest_paths(count, edges, lengths):
    """(N, N) by Floyd-Warshall."""
    table = np.full((count, count), np.inf)
    np.fill_diagonal(table, 0)
    for (a, b), length in zip(edges, lengths, strict=True):
        table[a, b] = table[b, a] = min(table[a, b], length)
    for via in range(count):
        table = np.minimum(table, table[:, via, None] + table[via])
    return table


def test_pair_keys_hold_the_largest_32_bit_indices_and_sort_as_tuples():
    pairs = [(2**31 - 1, 0), (0, 2**31 - 1), (70_000, 70_001), (70_000, 3), (1, 0)]
    high, low = np.array(pairs, np.int32).T
    keys = np.sort(arrays.pair_keys(high, low))
    assert list(zip(*arrays.pairs_of(keys), strict=True)) == sorted(pairs)


def test_an_edge_has_one_key_whichever_way_it_runs():
    forth, back, other = arrays.edge_keys(np.array([2, 5, 3]), np.array([5, 2, 4]))
    assert forth == back != other


def test_runs_lie_end_to_end_and_may_be_empty():
    sizes = np.array([2, 0, 3])
    assert arrays.starts_of(sizes).tolist() == [0, 2, 2]
    assert arrays.ranges(np.array([7, 99, 1]), sizes).tolist() == [7, 8, 1, 2, 3]


def test_starts_do_not_overflow_32_bits():
    assert arrays.starts_of(np.full(4, 2**30, np.int32))[-1] == 3 * 2**30


def test_labels_are_numbered_as_they_first_appear():
    numbers, first = arrays.number_by_first_use(np.array([9, 4, 9, 7, 4, 1]))
    assert numbers.tolist() == [0, 1, 0, 2, 1, 3]
    assert first.tolist() == [0, 1, 3, 5]


def test_rows_are_alike_whatever_the_sign_of_zero_and_the_memory_order():
    rows = np.asfortranarray([[1.0, 0.0], [0.0, 1.0], [1.0, -0.0], [1.0, 1e-300]])
    numbers, first = arrays.number_rows(rows)
    assert numbers.tolist() == [0, 1, 0, 2]
    assert first.tolist() == [0, 1, 3]


def test_the_inverse_of_an_order():
    assert arrays.inverse_order(np.array([2, 0, 3, 1])).tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize("row_shape", [(), (3,), (2, 3)])
@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_sums_by_group_keep_the_type_and_the_shape_of_a_row(row_shape, dtype):
    random = np.random.default_rng(0)
    groups = random.integers(0, 5, 30)
    values = random.integers(-9, 9, (30, *row_shape)).astype(dtype)
    sums = arrays.sum_by(groups, values, 7)
    assert sums.dtype == dtype
    assert sums.tolist() == [values[groups == group].sum(axis=0).tolist() for group in range(7)]


def test_the_first_of_the_cheapest_members_is_chosen():
    groups = np.array([2, 0, 2, 0, 2])
    costs = np.array([5.0, 3.0, 1.0, 2.0, 1.0])
    assert arrays.least_by(groups, costs, 4).tolist() == [3, -1, 2, -1]


@pytest.mark.parametrize("count", [0, 1, 40])
def test_find_agrees_with_a_lists_index(count):
    keys = np.random.default_rng(count).integers(0, 20, count)
    wanted = np.arange(-2, 22)
    expected = [keys.tolist().index(value) if value in keys else -1 for value in wanted]
    assert arrays.find(keys, wanted).tolist() == expected


@seeded
def test_a_component_is_labelled_by_the_lowest_node_that_can_be_reached(seed):
    edges = np.random.default_rng(seed).integers(0, 40, (28, 2))
    reachable = np.isfinite(shortest_paths(40, edges, np.ones(28)))
    assert arrays.components(40, *edges.T).tolist() == reachable.argmax(axis=1).tolist()


def test_a_long_shuffled_chain_is_one_component():
    chain = np.random.default_rng(0).permutation(500)
    assert arrays.components(500, chain[:-1], chain[1:]).tolist() == [0] * 500


def test_products_and_lengths_of_known_vectors():
    vectors = np.array([[3.0, 0, 4], [0, 0, 0]])
    assert arrays.dot(vectors, np.array([1.0, 5, 2])).tolist() == [11, 0]
    assert arrays.length(vectors).tolist() == [5, 0]
    assert arrays.unit(vectors).tolist() == [[0.6, 0, 0.8], [0, 0, 0]]


def test_a_zero_vector_stays_zero_in_single_precision():
    assert arrays.unit(np.zeros((1, 3), np.float32)).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("count", "most", "expected"), [(9, 5, [0, 2, 4, 6, 8]), (3, 10, [0, 1, 2]), (11, 4, [0, 3, 7, 10]), (0, 4, [])]
)
def test_spread_indices(count, most, expected):
    assert arrays.spread(count, most).tolist() == expected


def test_groups_are_gathered_in_the_order_that_is_asked_for():
    groups = arrays.Groups(np.array([2, 0, 2, 3, 0]), 5)
    owners, members = groups.gather(np.array([2, 1, 0, 2]))
    assert owners.tolist() == [0, 0, 2, 2, 3, 3]
    assert members.tolist() == [0, 2, 1, 4, 0, 2]
    assert groups.lists(np.array([10, 11, 12, 13, 14])) == [[11, 14], [], [10, 12], [13], []]


@seeded
def test_distances_and_sources_agree_with_all_shortest_paths(seed):
    random = np.random.default_rng(seed)
    edges = random.integers(0, 29, (45, 2))  # the node 29 has none
    lengths = random.uniform(0.1, 1, 45)
    head_starts = np.full(30, np.inf)
    head_starts[[3, 11, 20]] = [0, 0.4, 2.5]
    given = head_starts.copy()
    by_source = head_starts[:, None] + shortest_paths(30, edges, lengths)
    expected = by_source.min(axis=0)

    distances, sources = arrays.spread_along(edges, lengths, given)

    assert distances == pytest.approx(expected)
    assert sources.tolist() == np.where(np.isfinite(expected), by_source.argmin(axis=0), -1).tolist()
    assert given.tolist() == head_starts.tolist()
