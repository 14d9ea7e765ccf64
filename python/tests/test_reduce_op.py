import copy
import math
import pickle

import numpy as np
import pytest
from conftest import ROOT

import c10d
from c10d import ReduceOp

PLAIN = [getattr(ReduceOp, kind) for kind in "SUM AVG PRODUCT MIN MAX BAND BOR BXOR".split()]
SCALED = [ReduceOp.PREMUL_SUM(factor) for factor in (0.5, -3, 2**64 - 1, math.nan, -0.0, 0)]


@pytest.mark.parametrize("op", PLAIN + SCALED, ids=repr)
def test_an_op_is_a_value(op):
    assert isinstance(op, ReduceOp)
    for twin in (copy.copy(op), copy.deepcopy(op), pickle.loads(pickle.dumps(op))):
        assert twin == op and hash(twin) == hash(op)
    assert eval(repr(op), {"ReduceOp": ReduceOp, "nan": math.nan}) == op
    assert [other for other in PLAIN + SCALED if other == op] == [op]
    assert (op == None) is False  # noqa: E711
    assert op != 0


def test_numbers_compare_by_value():
    two = ReduceOp.PREMUL_SUM(2)
    assert {two, ReduceOp.PREMUL_SUM(2.0), ReduceOp.PREMUL_SUM(np.float32(2))} == {two}
    assert ReduceOp.PREMUL_SUM(2**53 + 1) != ReduceOp.PREMUL_SUM(float(2**53))


def test_a_tensor_is_shared_by_a_copy_and_read_by_a_deep_one():
    factor = np.array([0.25], np.float32)
    op = ReduceOp.PREMUL_SUM(factor)
    assert isinstance(op, ReduceOp) and op.factor is factor and "0.25" in repr(op)
    assert copy.copy(op) == op == ReduceOp.PREMUL_SUM(factor) != ReduceOp.PREMUL_SUM(factor.copy())
    deep, stored = copy.deepcopy(op), pickle.dumps(op)
    factor[0] = 9
    assert deep == pickle.loads(stored) == ReduceOp.PREMUL_SUM(0.25)


def test_bad_factors_are_refused():
    with pytest.raises(TypeError, match=r"ReduceOp\.PREMUL_SUM\(0\.5\)"):
        ReduceOp.PREMUL_SUM()
    with pytest.raises(TypeError, match="neither DLPack"):
        ReduceOp.PREMUL_SUM("2")
    with pytest.raises(c10d.Error, match="one element"):
        ReduceOp.PREMUL_SUM(np.ones(2))
    with pytest.raises(ValueError, match="64 bits"):
        ReduceOp.PREMUL_SUM(2**64)
    with pytest.raises(c10d.FormatError):
        ReduceOp.from_bytes(ReduceOp.SUM.to_bytes()[:-1])


def test_the_first_pickles_still_open():
    sample = ROOT / "tests/samples/reduce_ops_v1.pickle"
    assert pickle.loads(sample.read_bytes()) == [ReduceOp.MAX, ReduceOp.PREMUL_SUM(0.5)]
