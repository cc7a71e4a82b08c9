CASES = {
    "reorder_for_memory": (
        "concatenation reduce_max pad reduce_min add",
        ("return %y", "return %y, %left, %right"),
        ("pad %x, [[0,3],[0,0]]", "neg %x"),
    ),
}
