"""The result of running a model."""

from __future__ import annotations

import weakref
from collections.abc import Mapping

from numpy.typing import ArrayLike

from onetui.ir import Array, Module
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.context import Context
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.memory.places import Frame
from onetui.runtime.plan import Plan, plan_for


class _Call:
    """How a module was last called. A call with arrays of the same names and types repeats it.

    Finding, checking and converting the inputs would take longer than running a small model.
    """

    def __init__(self, module: Module, names: tuple[str, ...], plan: Plan) -> None:
        graph = module.main
        self.names = names
        self.plan = plan
        self.outputs = tuple([value.id for value in graph.outputs])
        ids = tuple([module.find_input(name).id for name in names])
        is_complete = sorted(ids) == sorted(value.id for value in graph.inputs)
        self._inputs = plan.places.ports(ids) if is_complete else None

    def repeat(self, inputs: Mapping[str, ArrayLike], context: Context) -> Frame | None:
        """Runs the plan, unless the inputs are of another kind."""
        plan = self.plan
        if (
            self._inputs
            and plan.arithmetic is context.arithmetic
            and len(inputs) == len(self.names)
        ):
            frame = plan.empty_frame(context)
            if self._inputs.load(frame.arena, inputs, self.names) < 0:
                return plan.run(frame)
        return None


_last_calls: weakref.WeakKeyDictionary[Module, _Call] = weakref.WeakKeyDictionary()


class Run:
    """Every tensor of one run. Quantized tensors are their stored integers."""

    def __init__(
        self,
        module: Module,
        inputs: Mapping[str, ArrayLike],
        after: Run | None,
        arithmetic: Arithmetic = REFERENCE,
    ) -> None:
        context = Context({} if after is None else after._frame.state(), None, arithmetic)
        call = _last_calls.get(module)
        if call is None or (frame := call.repeat(inputs, context)) is None:
            if after is not None:
                for key in inputs:  # a variable that is given a value starts from it
                    context.forget(module.find_input(key))
            arrays = complete_inputs(module.main, inputs, module.input_aliases)
            plan = plan_for(module.main, arrays, arithmetic)
            frame = plan.run(plan.frame(arrays, context))
            if call is None or (call.names, call.plan) != (tuple(inputs), plan):
                call = _last_calls[module] = _Call(module, tuple(inputs), plan)
        self._module = module
        self._frame: Frame = frame
        self._output_ids = call.outputs
        self._outputs: list[Array] | None = None

    @property
    def outputs(self) -> list[Array]:
        """The outputs in the model's order. They are copies, so they do not keep the run alive."""
        if self._outputs is None:
            self._outputs = self._frame.copies(self._output_ids)
        return self._outputs

    def __getitem__(self, tensor: str) -> Array:
        """A read-only view of any tensor, by its name in the file or a signature, or as `"%12"`."""
        value = self._module.find_tensor(tensor)
        array = (value.array if value.is_fixed else self._frame[value.id]).view()
        array.flags.writeable = False
        return array
