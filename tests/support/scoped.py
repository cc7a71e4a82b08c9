"""A model whose tensors' names give scopes."""


def layered(layers, ops):
    """Returns the IR text of a chain of layers, each with that many ops."""
    lines = [
        f'  %{n + 1} "net/layer{n // ops}/op{n}" = {("tanh", "sin")[n % 2]} %{n}\n'
        for n in range(layers * ops)
    ]
    return f"graph(%0: f32[2]) {{\n{''.join(lines)}  return %{layers * ops}\n}}\n"
