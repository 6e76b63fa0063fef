"""Builds an ONNX graph, and its inputs."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from pyboost._intake.columns import Numbers
from pyboost._intake.names import describe_column
from pyboost._intake.schema import Levels, Schema

_OUTPUT_NAMES = {"", "label", "probabilities", "prediction"}


class Graph:
    """It is built in place, since protobuf copies all that it is handed."""

    def __init__(self, name: str) -> None:
        self.model = helper.make_model(
            onnx.GraphProto(name=name),
            ir_version=10,
            producer_name="pyboost",
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)],
        )
        graph = self.model.graph
        self._nodes, self._constants = graph.node, graph.initializer
        self._inputs, self._outputs = graph.input, graph.output
        self._taken = set(_OUTPUT_NAMES)

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: np.dtype[Any], shape: list[Any]) -> str:
        name = self._unique(name)
        self._inputs.append(_declared(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: np.dtype[Any], shape: list[Any]) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, dtype, shape))

    def add(self, operator: str, *inputs: Any, results: int = 1, **attributes: Any) -> str:
        """Add a node, and name its first result. An input that is not a name is a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = self._unique(f"pyboost.{operator}.{len(self._nodes)}")
        spare = [self._unique(result) for _ in range(results - 1)]
        lists = {n: value for n, value in attributes.items() if isinstance(value, np.ndarray)}
        others = {n: value for n, value in attributes.items() if n not in lists}
        self._nodes.append(helper.make_node(operator, names, [result, *spare], **others))
        for name, values in lists.items():  # make_node would check the type of each item
            attribute = self._nodes[-1].attribute.add(name=name, type=onnx.AttributeProto.INTS)
            attribute.ints.extend(values.astype(np.int64, copy=False).tolist())
        return result

    def _constant(self, value: Any) -> str:
        name = self._unique(f"pyboost.constant.{len(self._constants)}")
        self._constants.append(numpy_helper.from_array(np.array(value), name))
        return name


def _declared(name: str, dtype: np.dtype[Any], shape: list[Any]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _text_keys(levels: Levels, missing_text: str, subject: str) -> tuple[NDArray[Any], Any]:
    if missing_text in levels.codes:
        raise ValueError(
            f"{subject} has the level {missing_text!r}, so that cannot stand for a missing value. "
            "Choose another missing_text"
        )
    keys = [missing_text if level is None else str(level) for level in levels.codes]
    encoded = [key.encode(errors="surrogateescape") for key in keys]
    return np.array(encoded, object), list(levels.codes.values())


def _number_keys(levels: Levels, unseen: np.number[Any]) -> tuple[NDArray[Any], Any]:
    """The levels in both precisions, as `predict` matches them."""
    doubles = np.array(list(levels.codes), float)
    with np.errstate(over="ignore"):
        keys = np.unique(np.append(doubles, doubles.astype(np.float32)))
    return keys, levels.encode(Numbers(keys).to_coded(), unseen)


def _require_exact(schema: Schema, index: int, dtype: np.dtype[Any]) -> None:
    levels, name = schema.levels.get(index), describe_column(schema.names, index)
    if index in schema.kinds and dtype != np.float64:
        raise ValueError(f"{name} holds {schema.kinds[index]}, which need dtype=float64")
    if levels and levels.kinds <= {"numbers"}:
        limit = 2 ** (np.finfo(dtype).nmant + 1)
        for level in levels.codes:
            if isinstance(level, int) and abs(level) > limit:
                raise ValueError(
                    f"{name} has the level {level}, which {dtype} could take for another"
                )


def cells_from_inputs(graph: Graph, schema: Schema, dtype: np.dtype[Any], missing_text: str) -> str:
    """Declare the inputs, and return the matrix that `encode` would make of them."""

    def numbers(name: str, shape: list[Any]) -> str:
        value = graph.input(name, dtype, shape)
        return value if dtype == np.float64 else graph.add("Cast", value, to=TensorProto.DOUBLE)

    for index in schema.kinds.keys() | schema.levels.keys():
        _require_exact(schema, index, dtype)
    if not schema.levels:
        return numbers("X", ["rows", schema.width])
    columns = []
    for index in range(schema.width):
        name = f"x{index}" if schema.names is None else str(schema.names[index])
        levels, mapping = schema.levels.get(index), None
        if levels and levels.kinds == {"text"}:
            column = graph.input(name, np.dtype(object), ["rows"])
            mapping = _text_keys(levels, missing_text, describe_column(schema.names, index))
        else:
            column = numbers(name, ["rows"])
            if levels and levels.kinds <= {"numbers"}:
                mapping = _number_keys(levels, schema.unseen)
        if mapping is not None:
            column = graph.add(
                "LabelEncoder",
                column,
                domain="ai.onnx.ml",
                keys_tensor=numpy_helper.from_array(mapping[0]),
                values_tensor=numpy_helper.from_array(np.array(mapping[1], float)),
                default_tensor=numpy_helper.from_array(np.array([schema.unseen], float)),
            )
        columns.append(graph.add("Unsqueeze", column, np.array([1])))
    return graph.add("Concat", *columns, axis=1)
