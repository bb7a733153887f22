"""`kantor` and the hidden Markov models, against enumeration."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm, wasserstein_distance
from tables import solve

import psgrun


@pytest.mark.parametrize("seed", range(12))
def test_kantor_finds_the_best_atoms(seed):
    rng = np.random.default_rng(seed)
    y, q, count = rng.integers(-9, 30, 11) / 3, rng.dirichlet(np.ones(11)), seed % 4 + 1
    q[0] = 0
    q /= q.sum()
    result = solve(f"minimize\n kantor({count}, vector_y, vector_q)", vector_y=y, vector_q=q)
    least = min(q @ np.abs(y[:, None] - some).min(axis=1) for some in combinations(y, count))
    assert (result.status, result.objective) == ("optimal", pytest.approx(least))
    positions, shares = result.coordinates.reshape(2, -1)
    assert wasserstein_distance(y, positions, q, shares) == pytest.approx(least)


def test_kantor_with_atoms_to_spare():
    result = solve("minimize\n kantor(3, vector_y, vector_q)", vector_y=[4, 1], vector_q=[1, 3])
    assert result.objective == 0
    assert "vector_q sums to 4" in result.notes[0]


def paths(start, moves, logs):
    """Every sequence of states, and its log-probability together with the observations."""
    found = np.array(list(product(range(len(start)), repeat=logs.shape[1])))
    moved = np.log(moves)[found[:, :-1], found[:, 1:]].sum(axis=1)
    return found, np.log(start)[found[:, 0]] + moved + logs[found, np.arange(logs.shape[1])].sum(1)


def point_of(start, moves, **emissions):
    point = {f"p{i}": p for i, p in enumerate(start, 1)}
    for stem, table in {"a": moves, **emissions}.items():
        for place, value in np.ndenumerate(table):
            point[stem + "_".join(str(k + 1) for k in place)] = value
    return point


@pytest.mark.parametrize("length", [1, 2, 5, 7])
@pytest.mark.parametrize("kind", ["normal", "discrete"])
def test_likelihood_path_and_posteriors(kind, length):
    rng = np.random.default_rng(length)
    start, moves = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    observed = rng.choice([7.0, -1, 3], length)
    symbols, codes = np.unique(observed, return_inverse=True)
    if kind == "normal":
        emissions = {"mu": rng.normal(3, 3, 3), "si": rng.uniform(1, 4, 3)}
        logs = norm.logpdf(observed, emissions["mu"][:, None], emissions["si"][:, None])
    else:
        emissions = {"b": rng.dirichlet(np.ones(len(symbols)), 3)}
        logs = np.log(emissions["b"][:, codes])
    statement = f"calculate\nPoint: point_x\n hmm_{kind}(3, vector_o)"
    result = solve(statement, vector_o=observed, point_x=point_of(start, moves, **emissions))
    states, joint = paths(start, moves, logs)
    assert list(result.functions.values()) == pytest.approx([logsumexp(joint)], abs=1e-12)
    is_path = (states + 1 == result.vectors["vector_viterbi_states"]).all(axis=1)
    assert joint[is_path] == pytest.approx([joint.max()], abs=1e-12)
    second = np.exp(joint - logsumexp(joint)) @ (states == 1)
    assert result.vectors["vector_probabilities_gamma_2"] == pytest.approx(second)


def test_a_long_and_very_unlikely_sequence_has_a_likelihood():
    point = point_of([1, 0], np.eye(2), mu=np.array([0, 50]), si=np.ones(2))
    statement = "calculate\nPoint: point_x\n hmm_normal(2, vector_o)"
    result = solve(statement, vector_o=np.full(5000, 50.0), point_x=point)
    assert list(result.functions.values()) == pytest.approx([5000 * norm.logpdf(50)])


def forward(start, moves, chances):
    total, belief = 0.0, start
    for chance in chances:
        total += np.log(belief @ chance)
        belief = (belief * chance / (belief @ chance)) @ moves
    return total


@pytest.mark.parametrize("unit", [1, 1e-8])
@pytest.mark.parametrize("truth", [(0, 2, 1, 1), (0, 0, 1, 3)], ids=["means", "deviations"])
def test_the_fit_is_as_likely_as_a_search_from_the_truth(truth, unit):
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.random(150) > 0.9) % 2
    observed = rng.normal(np.take(truth[:2], states), np.take(truth[2:], states))

    def unlikelihood(free):
        stay = expit(free[4:])
        moves = np.array([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
        return -forward(np.eye(2)[0], moves, norm.pdf(observed[:, None], free[:2], free[2:4]))

    best = -minimize(unlikelihood, [*truth, 2, 2], method="L-BFGS-B").fun
    result = solve("maximize\n hmm_normal(2, vector_o)", vector_o=unit * observed)
    assert result.status == "feasible"
    assert result.objective + 150 * np.log(unit) >= best - 1e-7
    assert result.constraints["sum_of_probabilities_for_states"].value < 1e-12


def test_a_discrete_fit_finds_states_that_the_codes_do_not_sort(tmp_path):
    rng = np.random.default_rng(1)
    states = np.cumsum(rng.random(2000) > 0.95) % 2
    table = np.array([[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]])
    data = {"vector_o": [rng.choice(4, p=table[state]) for state in states]}
    (result,) = psgrun.run("maximize\n hmm_discrete(2, vector_o)", data, tmp_path)
    moves = np.array([[0.95, 0.05], [0.05, 0.95]])
    assert result.objective > forward(np.eye(2)[0], moves, table.T[data["vector_o"]])
    assert (tmp_path / "vector_viterbi_states_problem_1.txt").exists()
    assert not psgrun.verify(tmp_path, data).differences


@pytest.mark.parametrize("kind", ["normal", "discrete"])
@pytest.mark.parametrize("observed", [[1.0], [2.0] * 9, [0.0, 1.0]], ids=str)
def test_more_states_than_values(kind, observed):
    assert solve(f"maximize\n hmm_{kind}(3, vector_o)", vector_o=observed).status == "feasible"


DATA = {"vector_y": [1.0, 2, 4], "vector_q": [0.2, 0.3, 0.5], "vector_two": [0.5, 0.5]}
KANTOR = "kantor(2, vector_y, vector_q)"


def test_a_box_that_the_fit_breaks_is_no_success(tmp_path):
    (result,) = psgrun.run(f"minimize\n {KANTOR}\nBox: >= 0", DATA, tmp_path)
    assert result.status == "optimal"
    assert not psgrun.verify(tmp_path, DATA).differences
    assert solve(f"minimize\n {KANTOR}\nBox: <= 3", **DATA).status == "failed"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"maximize\n {KANTOR}", "can only be minimized"),
        ("minimize\n hmm_normal(2, vector_y)", "can only be maximized"),
        (f"minimize\n {KANTOR}\n variable(position_1)", "must be the only term"),
        (f"minimize\nConstraint: <= 1\n {KANTOR}", "cannot be bounded"),
        ("minimize\n kantor(1.5, vector_y, vector_q)", "a whole number"),
        ("minimize\n kantor(2, vector_y, vector_two)", "vector_two has 2 entries"),
    ],
)
def test_misuse_is_refused(statement, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(statement, DATA)
