import numpy as np
import pytest

from onetui.ir.caching import StructureCache
from onetui.ir.structure import structure_of
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner
from support import model_of


def nodes_of(*lines):
    body = "".join(f"  %r{index} = {line}\n" for index, line in enumerate(lines))
    inputs = "%x: f32[2], %y: f32[2], %z: f32[3]"
    return model_of(f"graph({inputs}) {{\n{body}  return %r0\n}}").module.main.nodes


def test_nodes_that_differ_only_in_ids_share_a_structure():
    first, second = nodes_of("mul %x, 2.0", "mul %y, 2.0")
    assert structure_of(first) == structure_of(second) is not None


@pytest.mark.parametrize(
    "lines",
    [
        ("mul %x, 2.0", "mul %x, 3.0"),
        ("mul %x, 0.0", "mul %x, -0.0"),
        ("mul %x, %x", "mul %x, %y"),
        ("neg %x", "neg %z"),
        ("add %x, %y", "add %x, %y act=relu"),
        ("leaky_relu %x alpha=0.0", "leaky_relu %x alpha=-0.0"),
    ],
)
def test_any_other_difference_gives_another_structure(lines):
    first, second = nodes_of(*lines)
    assert structure_of(first) != structure_of(second)


def test_a_shared_binding_computes_on_each_node_s_own_operands():
    arrays = [np.float32([5, 7]), np.float32([1, 2])]
    for node in nodes_of("squared_difference %x, %y", "squared_difference %y, %x"):
        arrays = [arrays[0] + 1, arrays[1]]
        (result,) = NodeRunner(node)(arrays, Context())
        assert result.tolist() == ((arrays[0] - arrays[1]) ** 2).tolist()


def test_the_cache_drops_old_unused_entries_beyond_its_budget():
    cache = StructureCache(1 << 20)
    for key in range(100):
        cache.put(key, str(key), 30_000)
        cache.get(0)
    assert (cache.get(0), cache.get(1), cache.get(99)) == ("0", None, "99")
    cache.put("large", "never kept", 1 << 19)
    assert cache.get("large") is None
