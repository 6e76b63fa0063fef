#include <map>

#include "bindings/common.h"
#include "runtime/random.h"

namespace pyboost::bindings {
namespace {

ValueType readable_type(const py::array& array) {
  if (const std::optional<ValueType> type = value_type(array)) return *type;
  throw py::type_error("a column must hold native integers, float32 or float64");
}

const std::byte* cells_of(const py::array& array) {
  return static_cast<const std::byte*>(array.data());
}

Column column_of(const py::array& array, size_t length) {
  if (array.ndim() != 1 || static_cast<size_t>(array.size()) != length) {
    throw py::value_error("a column must have one value per row");
  }
  return {cells_of(array), array.strides(0), readable_type(array)};
}

using CsrArrays = std::tuple<Array<int64_t>, Array<int32_t>, py::array>;

// Columns come from `columns` first, then from `matrix`, and otherwise from `csr`.
PyTable make_table(size_t rows, size_t width, const std::optional<py::array>& matrix,
                   const std::optional<CsrArrays>& csr, const std::map<size_t, py::array>& columns,
                   double absent) {
  std::vector<Column> views(width);
  if (matrix) {
    if (matrix->ndim() != 2 || static_cast<size_t>(matrix->shape(0)) != rows ||
        static_cast<size_t>(matrix->shape(1)) != width) {
      throw py::value_error("the matrix does not have the table's shape");
    }
    const ValueType type = readable_type(*matrix);
    for (py::ssize_t index = 0; index < matrix->shape(1); ++index) {
      views[index] = {cells_of(*matrix) + index * matrix->strides(1), matrix->strides(0), type};
    }
  }
  for (const auto& [index, array] : columns) views.at(index) = column_of(array, rows);

  std::optional<SparseRows> sparse;
  if (csr) {
    const auto& [starts, indices, values] = *csr;
    sparse = {span_of(starts), span_of(indices), column_of(values, indices.size()), absent};
  }
  return {Table(rows, std::move(views), sparse), py::make_tuple(matrix, csr, columns)};
}

// Calls visit(row, column, cell) for every cell but the absent entries of sparse columns.
template <class Visit>
void for_each_cell(const Table& table, const Visit& visit) {
  std::vector<size_t> dense;
  for (size_t column = 0; column < table.width(); ++column) {
    if (!table.is_sparse(column)) dense.push_back(column);
  }
  for (size_t row = 0; row < table.rows(); ++row) {
    for (const size_t column : dense) visit(row, column, table.at(row, column));
    if (!table.has_sparse()) continue;
    table.for_each_stored(row, [&](size_t column, double cell) { visit(row, column, cell); });
  }
}

py::array_t<double> to_matrix(const PyTable& self) {
  const Table& table = self.table;
  py::array_t<double> matrix({table.rows(), table.width()});
  double* cells = matrix.mutable_data();
  if (table.has_sparse()) std::fill_n(cells, matrix.size(), table.absent());
  for_each_cell(table, [&](size_t row, size_t column, double cell) {
    cells[row * table.width() + column] = cell;
  });
  return matrix;
}

// A hash of the cells, whatever holds them. Those of a table's stretches of rows sum to its own.
uint64_t digest(const PyTable& self, size_t first_row) {
  uint64_t sum = 0;
  for_each_cell(self.table, [&](size_t row, size_t column, double cell) {
    if (cell != 0)
      sum += Random((first_row + row) << 32 | column)
                 .branch(0)
                 .bits(std::isnan(cell) ? 0 : sort_key(cell));
  });
  return sum;
}

// A hash of each row, which a copy in single precision shares.
py::array_t<uint64_t> row_digests(const PyTable& self) {
  std::vector<uint64_t> sums(self.table.rows());
  for_each_cell(self.table, [&](size_t row, size_t column, double cell) {
    if (cell == 0) return;
    const double rounded = std::abs(cell) < 1e7 ? static_cast<float>(cell) : cell;
    sums[row] += Random(column).branch(0).bits(std::isnan(cell) ? 0 : sort_key(rounded));
  });
  return array_of(sums);
}

}  // namespace

std::optional<ValueType> value_type(const py::array& array) {
  for (auto code = uint8_t{0}; code <= static_cast<uint8_t>(ValueType::u64); ++code) {
    const auto type = static_cast<ValueType>(code);
    if (with_type(type, [&]<class T>(T) { return py::isinstance<py::array_t<T>>(array); })) {
      return type;
    }
  }
  return {};
}

void bind_table(py::module_& module) {
  bind_class<PyTable>(module, "Table")
      .def(py::init(&make_table), "rows"_a, "width"_a, py::kw_only(), "matrix"_a = py::none(),
           "csr"_a = py::none(), "columns"_a = py::dict(), "absent"_a = 0)
      .def_property_readonly("rows", [](const PyTable& self) { return self.table.rows(); })
      .def_property_readonly("width", [](const PyTable& self) { return self.table.width(); })
      .def("to_matrix", &to_matrix)
      .def("digest", &digest, "first_row"_a = 0)
      .def("row_digests", &row_digests)
      .def("select", [](const PyTable& self, const Array<Row>& rows) {
        const py::array_t<Row> own = array_of(span_of(rows));  // checked once, so kept private
        return PyTable{self.table.select(span_of(own)), py::make_tuple(self.owner, own), self.cuts};
      });
}

}  // namespace pyboost::bindings
