import numpy as np

from onetui.ir.declaration import core_ops
from onetui.tensors.explaining import explain_op
from support.onnx_node import Input, OneNode, floats


def explained(*arguments, **attrs):
    (node,) = OneNode(*arguments, **attrs).model().module.main.nodes
    return explain_op(node, None)


def test_every_core_op_has_a_formula():
    assert [name for name, decl in core_ops().items() if not decl.formula] == []


def test_an_onnx_op_has_its_schemas_roles_and_its_lowering():
    rng = np.random.default_rng(0)
    image = Input(floats(rng, 1, 2, 9, 8))
    about = explained("Conv", image, floats(rng, 4, 2, 3, 3), dilations=[2, 1], pads=[1, 0, 0, 0])
    assert [role for role, _ in about.operands] == ["X", "W"]
    assert about.shape[1].startswith("axis 2: ⌊(9 + 1 + 0 − 5) / 1⌋ + 1 = 6; the window is 3 taps")
    assert ("group", "1", True) in about.attributes
    assert any(line.startswith("conv_2d") and "Σ" in formula for line, formula in about.lowering)
    about = explained("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    assert about.shape[1].endswith("= 4, and ceil_mode makes it 5")
