from support.rewriting import assert_declines, assert_rewrites


def graph(body):
    return f"graph(%x: f32[2,3,4]) {{\n{body}\n}}"


def test_constants_fold_with_their_activation():
    assert_rewrites(
        "fold_mul",
        graph("%c = mul 2.0, -3.0 act=relu\n %y = add %x, %c\n return %y"),
        graph("%y = add %x, 0.0\n return %y"),
    )


def test_a_huge_result_is_not_folded():
    assert_declines("fold_constants", graph("%y = fill [1024,1024], 1.0\n return %y"))


def test_a_known_shape_resolves_the_reshape_that_reads_it():
    assert_rewrites(
        "O1",
        graph("%s = shape %x\n %r = reshape %x, %s\n %y = relu %r\n return %y"),
        graph("%y = relu %x\n return %y"),
    )


def test_an_empty_pipeline_drops_dead_nodes():
    assert_rewrites(
        [],
        graph("%a = relu %x\n %b = relu %a\n %y = relu6 %x\n return %y"),
        graph("%y = relu6 %x\n return %y"),
    )


def test_equal_computations_merge():
    assert_rewrites(
        "common_subexpression_elimination",
        graph("%a = mul %x, 2.0\n %b = mul %x, 2.0\n %y = add %a, %b\n return %y"),
        graph("%a = mul %x, 2.0\n %y = add %a, %a\n return %y"),
    )


def test_equal_outputs_are_computed_once_and_keep_their_names():
    assert_rewrites(
        "O1",
        graph("%a = tanh %x\n %b = tanh %x\n return %a, %b"),
        graph("%a = tanh %x\n %b = reshape %a, [2,3,4]\n return %a, %b"),
    )


def test_transposes_compose():
    assert_rewrites(
        "remove_redundant_transpose",
        graph("%a = transpose %x, [1,2,0]\n %y = transpose %a, [1,2,0]\n return %y"),
        graph("%y = transpose %x, [2,0,1]\n return %y"),
    )


def test_cancelled_transposes_leave_the_output_its_name():
    assert_rewrites(
        "remove_redundant_transpose",
        graph("%r = relu %x\n %a = transpose %r, [1,2,0]\n %y = transpose %a, [2,0,1]\n return %y"),
        graph("%y = relu %x\n return %y"),
    )


def test_reshapes_collapse():
    assert_rewrites(
        "remove_redundant_reshape",
        graph("%a = reshape %x, [24]\n %y = reshape %a, [4,-1]\n return %y"),
        graph("%y = reshape %x, [4,-1]\n return %y"),
    )
