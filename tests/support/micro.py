"""The real TFLite Micro, as an oracle."""

from support.litert_samples import IsolatedLiteRt


def _outputs(content, arrays, count):
    from tflite_micro.python.tflite_micro import runtime

    runner = runtime.Interpreter.from_bytes(content, arena_size=64 * len(content) + (1 << 20))
    for position, array in enumerate(arrays):
        runner.set_input(array, position)
    runner.invoke()
    return [runner.get_output(position) for position in range(count)]


class IsolatedMicro(IsolatedLiteRt):
    def __init__(self):
        super().__init__(_outputs)

    def outputs(self, module, arrays):
        return super().outputs(module, arrays, len(module.main.outputs))
