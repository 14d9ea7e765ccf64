import math
import pickle
import sys
from copy import deepcopy

import numpy as np
from cases import case, chosen, raises

import c10d
from c10d import ReduceOp


@case
def scans_and_logical_ops(group):
    own, before = np.array([group.rank + 1]), np.array([-1])
    group.exscan(own, ReduceOp.PRODUCT, out=before)
    assert before == (math.factorial(group.rank) if group.rank else -1)
    group.scan(own)
    assert own == math.comb(group.rank + 2, 2)
    group.allreduce(own, pickle.loads(pickle.dumps(ReduceOp.LXOR)))
    assert own == group.size % 2


@case
def winners_and_wide_outputs(group):
    values, index = np.array([group.rank, 5.0]), np.full(2, 10 - group.rank)
    group.allreduce_indexed(values, index, ReduceOp.MIN)
    assert values.tolist() == [0, 5] and index.tolist() == [10, 11 - group.size]
    total = np.zeros(1, np.float32)
    group.allreduce(np.array([60000], np.float16), out=total)
    assert total == 60000 * group.size


@case
def pieces_give_one_processs_bits(group):
    pieces = np.random.default_rng(1).normal(size=(11, 2 * group.size)).astype(np.float32)
    alone, out, part = np.zeros_like(pieces[0]), np.zeros_like(pieces[0]), np.zeros(2, np.float32)
    with c10d.Group(rank=0, size=1) as one:
        one.allreduce_pieces(alone, pieces, ReduceOp.AVG)
    shares = np.array_split(pieces, group.size)
    counts = [len(share) for share in shares]
    group.reduce_scatter_pieces(part, shares[group.rank], ReduceOp.AVG, counts=counts)
    accumulator = group.accumulator(out, counts, ReduceOp.AVG)
    for _ in range(2):
        for piece in shares[group.rank]:
            accumulator.add(piece)
        work = group.allreduce_pieces(out, accumulator, async_op=True)
    assert work.wait() and (out == alone).all() and (part == alone[2 * group.rank :][:2]).all()
    with raises(ValueError, "this rank has 1 pieces"):
        group.allreduce_pieces(out, [out], counts=counts)


@case
def a_python_function_is_an_op(group):
    def product(out, left, right):
        out, left, right = (np.frombuffer(each).reshape(-1, 2, 2) for each in (out, left, right))
        np.matmul(left, right, out=out)

    op = ReduceOp.define("product", product, "float64", record_size=32)
    assert pickle.loads(pickle.dumps(op)) is op and repr(op) == "ReduceOp.USER('product')"
    assert deepcopy(op) is op
    matrices = [np.array([[rank, 1.0], [1, 0]]) for rank in range(group.size)]
    own = matrices[group.rank].copy()
    group.allreduce(own, op, async_op=True).wait()
    assert (own == np.linalg.multi_dot(matrices)).all()
    sys.unraisablehook = lambda _: None
    with group.split(0) as copy, raises(c10d.Error, '"bad" failed'):
        copy.allreduce(bytearray(1), ReduceOp.define("bad", lambda *_: 1 / 0))
    with group.split(0) as copy, raises(c10d.Error, '"returns" failed'):
        copy.allreduce(bytearray(1), ReduceOp.define("returns", lambda *_: b"x"))


with c10d.Group() as world:
    for each in chosen():
        each(world)
