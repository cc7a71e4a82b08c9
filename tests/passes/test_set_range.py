import pytest

from onetui.ir import Error
from support import model_of


def after_set_range(op):
    model = model_of(f"""graph(%x: i8[2,4]{{scale=0.1}}, %c: bool[2,4]) {{
        %a = add %x, %x : i8[2,4]{{scale=0.2}}
        %b = mul %x, %x : i8[2,4]{{scale=0.2}}
        %r = {op}
        %y = dequantize %r
        return %y
    }}""")
    return model.optimize("set_range=a:-60..60").model


@pytest.mark.parametrize(
    "op", ["reduce_max %a, [0] : i8[4]{scale=0.2}", "select_v2 %c, %a, %b : i8[2,4]{scale=0.2}"]
)
def test_an_op_that_copies_stored_values_passes_the_new_scale_on(op):
    model = after_set_range(op)
    assert model.module.find_tensor("r").scale == pytest.approx(120 / 255)
    assert model.check("litert").runs


def test_an_op_that_computes_with_stored_values_is_named():
    with pytest.raises(Error, match=r"cast.* cannot follow a change of scale"):
        after_set_range("cast %a : i16[2,4]{scale=0.2}")
