CASES = {
    "use_constant_shape": ("reshape", ("[batch,2,3]", "[batch,n,6]", "[0], [1]", "[0], [2]")),
    "read_shape_before_transpose": ("shape gather", ("transpose %x, [1,2,0]", "relu %x")),
    "merge_transposes_across_dense": (
        "reshape transpose reshape fully_connected reshape",
        ("[1,0,2]", "[0,2,1]"),
        ("return %y", "return %y, %dense"),
    ),
    "fold_transpose_into_matmul": ("batch_matmul", ("[0,2,1]", "[1,2,0]")),
    "lower_group_norm": (
        None,
        ("[0,2,-1]", "[1,2,-1]"),
        ("([2,4,3,3])", "([2,3,4,3])"),
        ("[2,4,3,3]", "[2,3,4,3]"),
    ),
}
