"""Lists of passes with a name. The order is only that in which a reader meets the rewrites."""

from __future__ import annotations

_O1 = """
    fold_dequantize fold_densify fold_cast fold_reshape fold_squeeze fold_gather fold_mul
    fold_add_v2 fold_dwconv fold_fully_connected fold_sparse_to_dense fold_shape fold_constants
    remove_redundant_transpose remove_redundant_reshape remove_unnecessary_reshape
    fuse_pad_with_conv
    fuse_batchnorm_with_conv fuse_batchnorm_with_dwconv
    fuse_mul_with_conv fuse_add_with_conv
    fuse_mul_with_fullyconnected fuse_add_with_fully_connected
    fuse_activation_function
    common_subexpression_elimination
"""

PRESETS = {"O1": _O1.split()}
