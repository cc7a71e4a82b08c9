import pytest

from onetui.kernels_cy.kernel import instruction_sets


@pytest.fixture(params=instruction_sets())
def isa(request, monkeypatch):
    """Runs a test once for each instruction set that this processor has."""
    monkeypatch.setenv("ONETUI_ISA", request.param)
