import numpy as np

from onetui.ir.text import parse
from onetui.tensors.notable import notable_slice
from onetui.tensors.regions import Tensor


def picked(tensor, other=None, **options):
    found = notable_slice(tensor, other, (1, 2), **options)
    return found and (found.start[3], found.reason)


def test_the_order_of_the_rules_over_several_chunks():
    array = np.zeros((1, 300, 300, 6), np.float32)
    assert picked(Tensor.plain(array)) is None
    array[..., 0], array[0, -1, :, 1] = 1e6, 1  # a large constant does not vary
    assert picked(Tensor.plain(array)) == (1, "most varied")
    other = array.copy()
    other[0, 7, 7, 2], other[0, :, :, 5] = 0.5, 0.1
    assert picked(Tensor.plain(array), Tensor.plain(other)) == (2, "largest error")
    array[0, :9, 0, 3] = np.inf
    assert picked(Tensor.plain(array), Tensor.plain(other)) == (3, "most infinities")
    array[0, -1, -1, 4] = np.nan
    assert picked(Tensor.plain(array), Tensor.plain(other)) == (4, "most NaNs")


def test_the_zero_point_does_not_clip():
    type = parse("graph(%x: i8[1,4,4,3]{scale=0.5 zero=-128}) {\n return %x\n}").main.inputs[0].type
    array = np.full((1, 4, 4, 3), -128, np.int8)
    array[0, :2, :, 1], array[0, 0, 0, 2] = 100, 127
    assert picked(Tensor(array, type)) == (2, "most saturated")
    assert picked(Tensor(array, type), can_clip=False) == (1, "most varied")
