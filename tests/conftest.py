import pytest

from onetui.ir.caching import clear_caches
from onetui.kernels_cy.kernel import instruction_sets


@pytest.fixture(params=instruction_sets())
def isa(request, monkeypatch):
    """Runs a test once for each instruction set that this processor has."""
    monkeypatch.setenv("ONETUI_ISA", request.param)


@pytest.fixture(autouse=True)
def fresh_bindings():
    """Tests choose an instruction set or plant mistakes, which an earlier binding would hide."""
    clear_caches()
