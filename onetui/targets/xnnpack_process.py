"""The child process that asks LiteRT for XNNPACK's partitions: python FILE MODEL...

For each model it writes MODEL.json: the tensors at the border of each partition, or the error.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any


def _answer(model: str) -> dict[str, Any]:
    from ai_edge_litert.interpreter import Interpreter

    try:
        runner = Interpreter(model, num_threads=1)
        runner.allocate_tensors()
    except Exception as error:  # its errors share no base class
        return {"error": " ".join(str(error).split())}
    names = {tensor["index"]: tensor["name"] for tensor in runner.get_tensor_details()}
    # LiteRT has no public call that lists the nodes that a delegate added.
    delegated = (op for op in runner._get_ops_details() if op["op_name"] == "DELEGATE")
    sides = ("inputs", "outputs")
    return {"partitions": [[[names.get(i) for i in op[s]] for s in sides] for op in delegated]}


if __name__ == "__main__":
    for path in sys.argv[1:]:
        Path(f"{path}.json").write_text(json.dumps(_answer(path)), encoding="utf-8")
