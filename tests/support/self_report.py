"""Reads what a fixture says of itself (see tests/fixtures/fixture.h)."""

import collections


def _records(text, kind):
    return [(tuple(words[1:-1]), int(words[-1]))
            for words in map(str.split, text.splitlines()) if words[:1] == [kind]]


def own_edges(stdout):
    """{(caller, callee): calls}, added over all the processes that printed."""
    edges = collections.Counter()
    for edge, calls in _records(stdout, "edge"):
        edges[edge] += calls
    return dict(edges)


def own_counts(stdout):
    """{function: calls}. One that does not count itself gets the sum of its edges."""
    counted, called = collections.Counter(), collections.Counter()
    for (function,), calls in _records(stdout, "count"):
        counted[function] += calls
    for (_, callee), calls in own_edges(stdout).items():
        called[callee] += calls
    assert counted or called, f"the fixture printed no counts:\n{stdout}"
    disagree = [name for name in called if counted.get(name, called[name]) != called[name]]
    assert not disagree, f"the fixture's own counts and edges differ for {disagree}"
    return dict(called) | dict(counted)


def own_times(stderr, name):
    """Each duration that was printed under this name, in nanoseconds."""
    return [ns for key, ns in _records(stderr, "time") if key == (name,)]


def without_counts(stdout):
    return [line for line in stdout.splitlines() if not line.startswith(("count ", "edge "))]
