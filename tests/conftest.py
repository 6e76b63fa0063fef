import pytest

from pyboost import _core


@pytest.fixture(params=_core.supported_isas(), ids=lambda level: level.name)
def isa(request):
    """Runs a test at each instruction-set level that this processor has."""
    before = _core.current_isa()
    _core.set_isa(request.param)
    yield request.param
    _core.set_isa(before)


@pytest.fixture(params=[_core.Method.walk, _core.Method.slice], ids=lambda way: way.name)
def method(request):
    """Runs a test with each way of scoring a table."""
    _core.force_method(request.param)
    yield request.param
    _core.force_method(_core.Method.fastest)


@pytest.fixture
def pyplot():
    """Draws without a screen, and closes the test's figures."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")
