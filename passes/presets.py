"""Lists of passes with a name. Their order only decides in which order rewrites are shown."""

from __future__ import annotations

# A specific pass stands before a general one that would do its work. A formula is recognized
# before its constants can be folded into a layer, and an activation is fused last, since nothing
# folds through one.
_O1 = """
    fuse_dynamic_quantization lower_16_bit_qdq
    lower_onnx_group_norm lower_onnx

    fold_densify fold_cast fold_shape fold_reshape fold_squeeze fold_gather
    fold_mul fold_add_v2 fold_dwconv fold_fully_connected fold_sparse_to_dense fold_constants
    keep_weights_quantized

    resolve_customop_add resolve_customop_batchmatmul resolve_customop_matmul
    resolve_customop_splitv resolve_customop_max_pool_with_argmax

    remove_unnecessary_cast remove_unnecessary_slice remove_unnecessary_strided_slice
    remove_unnecessary_split substitute_splitv_to_split remove_relabelling fold_reshape_target

    remove_redundant_transpose sink_transposes forward_transpose_op fuse_transpose_with_mean
    remove_unnecessary_transpose fuse_transpose_with_fullyconnected
    merge_transposes_across_fullyconnected
    substitute_transpose_to_reshape substitute_expand_dims_to_reshape substitute_squeeze_to_reshape
    substitute_pack_to_reshape substitute_strided_slice_to_reshape
    remove_redundant_reshape remove_unnecessary_reshape

    fuse_instnorm fuse_gelu replace_with_fc_gelu_fc fuse_prelu
    transform_min_max_to_relu6 transform_min_relu_to_relu6 fuse_hardswish

    remove_unnecessary_add remove_unnecessary_mul remove_unnecessary_div remove_double_negation
    fuse_mul_with_div fuse_rsqrt transform_positive_sqrt_div fuse_mean_with_mean

    substitute_padv2_to_pad fuse_pad_with_conv
    fuse_batchnorm_with_conv fuse_batchnorm_with_dwconv fuse_batchnorm_with_tconv
    fuse_mul_with_conv fuse_add_with_conv fuse_add_with_tconv fuse_crop_with_tconv
    fuse_horizontal_fc_layers fuse_mul_with_fullyconnected fuse_add_with_fully_connected
    fuse_mul_to_fullyconnected_weights fuse_add_to_fullyconnected_bias
    fuse_activation_function

    lift_transposes fuse_transpose_with_matmul forward_reshape_to_unaryop
    replace_non_const_fc_with_batch_matmul common_subexpression_elimination

    fuse_qdq fold_dequantized_vectors

    fit_to_target
"""

# None of these turns an ONNX op into a core one.
_SIMPLIFY = """
    remove_unnecessary_onnx fold_constants simplify_onnx_layout simplify_onnx_sizes
    fuse_onnx_layers common_subexpression_elimination
"""

PLAN_PASS = "plan_arena"  # the history stores its plan after the last rewrite

PRESETS = {"O1": _O1.split(), "simplify": _SIMPLIFY.split()}

# Naming the first pass takes the second, which would undo it, out of any preset beside it.
OPPOSITES = {
    "decompose_hardswish": "fuse_hardswish",
    "decompose_for_tflite": "fuse_instnorm",
    "remove_quantdequant": "fuse_qdq",
}

LEFT_OUT = {
    "fuse_bcq": "only ONE's own runtime has binary-coded quantization",
    "shuffle_weight_to_16x1float32": "only ONE's own runtime reads weights in that order",
} | {
    f"sparsify_{option}": "onetui reads sparse weights, but does not make them"
    for option in ("tensor", "traversal_order", "format", "block_size", "block_map")
}
