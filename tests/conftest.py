import pytest

from pyboost import _core


@pytest.fixture(params=_core.supported_isas(), ids=lambda level: level.name)
def isa(request):
    """Runs a test at each instruction-set level that this processor has."""
    before = _core.current_isa()
    _core.set_isa(request.param)
    yield request.param
    _core.set_isa(before)
